"""Code objects, and the kernels in them."""

from ctypes import c_char, c_int, c_uint32, c_uint64
from dataclasses import dataclass
from functools import partial

from rocproxy.hsa import abi
from rocproxy.hsa.abi import Constant, SymbolInfo
from rocproxy.hsa.library import HsaError, collect, output
from rocproxy.hsa.resource import Resource, Session

ELF_MAGIC = b"\x7fELF"


@dataclass(frozen=True)
class Kernel:
    """A loaded kernel. Sizes are in bytes; `scratch` is for each work-item."""

    name: str
    handle: int
    """The kernel object: the address that a dispatch names."""
    kernarg_size: int
    lds: int
    scratch: int


class Executable(Resource):
    """A code object that is loaded on one GPU, from `Agent.load`."""

    def __init__(self, session: Session, agent: int, code: bytes) -> None:
        if not code.startswith(ELF_MAGIC):
            raise HsaError(
                "A code object must be an ELF file. Build one with clang -target "
                "amdgcn-amd-amdhsa, or unbundle the output of hipcc --genco."
            )
        api = session.api
        self._code = code  # the runtime keeps pointers into it
        read = api.hsa_code_object_reader_create_from_memory
        reader = output(abi.Handle, read, code, len(code))
        self._reader = Resource(session, reader, api.hsa_code_object_reader_destroy)
        profile = output(c_int, api.hsa_agent_get_info, agent, abi.AgentInfo.PROFILE)
        rounding = Constant.DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT
        handle = output(abi.Handle, api.hsa_executable_create_alt, profile, rounding, None)
        super().__init__(session, handle, api.hsa_executable_destroy)
        try:
            api.hsa_executable_load_agent_code_object(handle, agent, reader, None, None)
            api.hsa_executable_freeze(handle, None)
        except HsaError:
            self.close()
            raise
        self.kernels = {kernel.name: kernel for kernel in self._find_kernels(agent)}
        """The kernels by their symbol, without `.kd`."""

    def kernel(self, name: str) -> Kernel:
        """Return the kernel with this symbol."""
        if name not in self.kernels:
            raise HsaError(f"The code object has no kernel {name!r}, only {sorted(self.kernels)}.")
        return self.kernels[name]

    def close(self) -> None:
        """Unload the code. No packet may name its kernels afterwards."""
        super().close()
        self._reader.close()

    def _find_kernels(self, agent: int) -> list[Kernel]:
        iterate = self._api.hsa_executable_iterate_agent_symbols
        kernels = []
        for symbol in collect(abi.SymbolVisitor, iterate, self.handle, agent):
            info = partial(self._api.hsa_executable_symbol_get_info, symbol)
            if output(c_int, info, SymbolInfo.TYPE) != Constant.SYMBOL_KIND_KERNEL:
                continue
            length = output(c_uint32, info, SymbolInfo.NAME_LENGTH)
            name = output(c_char * (length + 1), info, SymbolInfo.NAME)
            kernels.append(
                Kernel(
                    name=name.decode(errors="replace").removesuffix(".kd"),
                    handle=output(c_uint64, info, SymbolInfo.KERNEL_OBJECT),
                    kernarg_size=output(c_uint32, info, SymbolInfo.KERNEL_KERNARG_SEGMENT_SIZE),
                    lds=output(c_uint32, info, SymbolInfo.KERNEL_GROUP_SEGMENT_SIZE),
                    scratch=output(c_uint32, info, SymbolInfo.KERNEL_PRIVATE_SEGMENT_SIZE),
                )
            )
        return kernels
