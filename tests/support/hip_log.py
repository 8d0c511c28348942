"""Writes logs as HIP does, and imports them."""

import rocproxy

FAULT = (
    "Memory access fault by GPU node-2 (Agent handle: 0x5a00) on address 0x7000. "
    "Reason: Write access to a read-only page.\n"
)


class Log:
    """Writes the lines of one thread, a microsecond apart."""

    def __init__(self, pid=7, tid="0x7f97"):
        self.sender = f"[pid:{pid} tid: {tid}]" if pid else ""
        self.text, self.time = "", 1_000_000_000

    def say(self, *messages):
        for message in messages:
            self.time += 1
            self.text += f":3:rocvirtual.cpp :99  : {self.time} us: {self.sender} {message}\n"
        return self

    def launch(self, name, wptr=None, rptr=0, ring=1):
        index = "" if wptr is None else f", correlation_id=0, rptr={rptr}, wptr={wptr}"
        return self.say(
            f"ShaderName : {name}",
            f"SWq=0x{ring}0, HWq=0x{ring}00, id={ring}, Dispatch Header = 0xb02 (type=2, "
            "barrier=1, acquire=1, release=1), setup=3, grid=[128, 1, 1], workgroup=[64, 1, 1], "
            "private_seg_size=0, group_seg_size=0, kernel_obj=0xa0, kernarg_address=0xb0, "
            f"completion_signal=0x0{index}",
        )

    def enter(self, api, arguments=""):
        return self.say(f"\x1b[32m {api} ( {arguments} ) \x1b[0m")

    def leave(self, api, made=""):
        return self.say(f"{api}: Returned hipSuccess : {made}")


def imported(folder, text):
    (folder / "hip.log").write_text(text)
    return rocproxy.import_trace(folder / "hip.log", folder / "t", force=True)
