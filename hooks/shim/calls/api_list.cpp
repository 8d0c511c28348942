// HIP's functions that send work, wait, or make or free something. A function that the loaded HIP
// lacks is passed over. The `_spt` form of each is covered too.
//
// A dim3 takes two words. A larger structure that is passed by value lies on the stack, so the
// list skips the unused registers. tests/shim/calls/test_api_list.py holds each row to HIP's
// header.

#include "calls/api.h"

namespace rocproxy::calls {
namespace {

using enum spool::CallKind;
using spool::Direction;
using spool::HostMemory;

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
constexpr Role _ = kAny;

constexpr Traits kWaits{.waits = true};
constexpr Traits kPinned{.allocates = HostMemory::kPinned};
constexpr Traits kUp{.direction = Direction::kHostToDevice};
constexpr Traits kDown{.direction = Direction::kDeviceToHost};
constexpr Traits kAcross{.direction = Direction::kDeviceToDevice};
constexpr Traits k16{.element_bytes = 2};
constexpr Traits k32{.element_bytes = 4};

constexpr Traits shaped(Shape shape) { return {.shape = shape}; }
constexpr Traits listed(HostMemory memory) { return {.allocates = memory, .is_listed = true}; }
constexpr Traits waiting(Traits traits) {
  traits.waits = true;
  return traits;
}

// clang-format off
constexpr Api kApis[] = {
  {"hipLaunchKernel", kLaunch, {_, _, _, _, _, _, _, kStream}},
  {"hipExtLaunchKernel", kLaunch, {_, _, _, _, _, _, _, kStream, _, _, _}},
  {"hipLaunchCooperativeKernel", kLaunch, {_, _, _, _, _, _, _, kStream}},
  {"hipModuleLaunchKernel", kLaunch, {_, _, _, _, _, _, _, _, kStream, _, _}},
  {"hipModuleLaunchCooperativeKernel", kLaunch, {_, _, _, _, _, _, _, _, kStream, _}},
  {"hipExtModuleLaunchKernel", kLaunch, {_, _, _, _, _, _, _, _, kStream, _, _, _, _, _}},
  {"hipHccModuleLaunchKernel", kLaunch, {_, _, _, _, _, _, _, _, kStream, _, _, _, _}},
  {"hipLaunchKernelExC", kLaunch, {kConfig, _, _}},
  {"hipDrvLaunchKernelEx", kLaunch, {kConfig, _, _, _}},
  {"hipLaunchByPtr", kLaunch, {_}},
  {"hipLaunchCooperativeKernelMultiDevice", kLaunch, {_, _, _}},
  {"hipExtLaunchMultiKernelMultiDevice", kLaunch, {_, _, _}},
  {"hipModuleLaunchCooperativeKernelMultiDevice", kLaunch, {_, _, _}},
  {"hipGraphLaunch", kGraphLaunch, {kHandle, kStream}},

  {"hipMemcpy", kCopy, {kTo, kFrom, kSize, kDeclared}, kWaits},
  {"hipMemcpyWithStream", kCopy, {kTo, kFrom, kSize, kDeclared, kStream}, kWaits},
  {"hipMemcpyAsync", kCopy, {kTo, kFrom, kSize, kDeclared, kStream}},
  {"hipMemcpyHtoD", kCopy, {kTo, kFrom, kSize}, waiting(kUp)},
  {"hipMemcpyDtoH", kCopy, {kTo, kFrom, kSize}, waiting(kDown)},
  {"hipMemcpyDtoD", kCopy, {kTo, kFrom, kSize}, waiting(kAcross)},
  {"hipMemcpyHtoDAsync", kCopy, {kTo, kFrom, kSize, kStream}, kUp},
  {"hipMemcpyDtoHAsync", kCopy, {kTo, kFrom, kSize, kStream}, kDown},
  {"hipMemcpyDtoDAsync", kCopy, {kTo, kFrom, kSize, kStream}, kAcross},
  {"hipMemcpyPeer", kCopy, {kTo, _, kFrom, _, kSize}, waiting(kAcross)},
  {"hipMemcpyPeerAsync", kCopy, {kTo, _, kFrom, _, kSize, kStream}, kAcross},
  {"hipMemcpyToSymbol", kCopy, {_, kFrom, kSize, _, kDeclared}, kWaits},
  {"hipMemcpyToSymbolAsync", kCopy, {_, kFrom, kSize, _, kDeclared, kStream}},
  {"hipMemcpyFromSymbol", kCopy, {kTo, _, kSize, _, kDeclared}, kWaits},
  {"hipMemcpyFromSymbolAsync", kCopy, {kTo, _, kSize, _, kDeclared, kStream}},
  {"hipMemcpy2D", kCopy, {kTo, _, kFrom, _, kSize, kSize, kDeclared}, kWaits},
  {"hipMemcpy2DAsync", kCopy, {kTo, _, kFrom, _, kSize, kSize, kDeclared, kStream}},
  {"hipMemcpyToArray", kCopy, {_, _, _, kFrom, kSize, kDeclared}, kWaits},
  {"hipMemcpyFromArray", kCopy, {kTo, _, _, _, kSize, kDeclared}, kWaits},
  {"hipMemcpy2DToArray", kCopy, {_, _, _, kFrom, _, kSize, kSize, kDeclared}, kWaits},
  {"hipMemcpy2DToArrayAsync", kCopy, {_, _, _, kFrom, _, kSize, kSize, kDeclared, kStream}},
  {"hipMemcpy2DFromArray", kCopy, {kTo, _, _, _, _, kSize, kSize, kDeclared}, kWaits},
  {"hipMemcpy2DFromArrayAsync", kCopy, {kTo, _, _, _, _, kSize, kSize, kDeclared, kStream}},
  {"hipMemcpy2DArrayToArray", kCopy, {_, _, _, _, _, _, kSize, kSize, kDeclared}, kWaits},
  {"hipMemcpyAtoA", kCopy, {_, _, _, _, kSize}, waiting(kAcross)},
  {"hipMemcpyAtoD", kCopy, {kTo, _, _, kSize}, waiting(kAcross)},
  {"hipMemcpyDtoA", kCopy, {_, _, kFrom, kSize}, waiting(kAcross)},
  {"hipMemcpyAtoH", kCopy, {kTo, _, _, kSize}, waiting(kDown)},
  {"hipMemcpyHtoA", kCopy, {_, _, kFrom, kSize}, waiting(kUp)},
  {"hipMemcpyAtoHAsync", kCopy, {kTo, _, _, kSize, kStream}, kDown},
  {"hipMemcpyHtoAAsync", kCopy, {_, _, kFrom, kSize, kStream}, kUp},
  {"hipMemcpyParam2D", kCopy, {kShape}, waiting(shaped(Shape::kDriver2d))},
  {"hipMemcpyParam2DAsync", kCopy, {kShape, kStream}, shaped(Shape::kDriver2d)},
  {"hipDrvMemcpy2DUnaligned", kCopy, {kShape}, waiting(shaped(Shape::kDriver2d))},
  {"hipDrvMemcpy3D", kCopy, {kShape}, waiting(shaped(Shape::kDriver3d))},
  {"hipDrvMemcpy3DAsync", kCopy, {kShape, kStream}, shaped(Shape::kDriver3d)},
  {"hipMemcpy3D", kCopy, {kShape}, waiting(shaped(Shape::kRuntime3d))},
  {"hipMemcpy3DAsync", kCopy, {kShape, kStream}, shaped(Shape::kRuntime3d)},
  {"hipMemcpy3DPeer", kCopy, {kShape}, waiting(shaped(Shape::kPeer3d))},
  {"hipMemcpy3DPeerAsync", kCopy, {kShape, kStream}, shaped(Shape::kPeer3d)},
  {"hipMemcpyBatchAsync", kCopy, {kTo, kFrom, kShape, kSize, _, _, _, _, kStream}, shaped(Shape::kList)},
  {"hipMemcpy3DBatchAsync", kCopy, {kSize, kShape, _, _, kStream}, shaped(Shape::kList3d)},

  {"hipMemset", kFill, {kTo, _, kSize}, kWaits},
  {"hipMemsetD8", kFill, {kTo, _, kSize}, kWaits},
  {"hipMemsetD16", kFill, {kTo, _, kSize}, waiting(k16)},
  {"hipMemsetD32", kFill, {kTo, _, kSize}, waiting(k32)},
  {"hipMemsetAsync", kFill, {kTo, _, kSize, kStream}},
  {"hipMemsetD8Async", kFill, {kTo, _, kSize, kStream}},
  {"hipMemsetD16Async", kFill, {kTo, _, kSize, kStream}, k16},
  {"hipMemsetD32Async", kFill, {kTo, _, kSize, kStream}, k32},
  {"hipMemset2D", kFill, {kTo, _, _, kSize, kSize}, kWaits},
  {"hipMemsetD2D8", kFill, {kTo, _, _, kSize, kSize}, kWaits},
  {"hipMemsetD2D16", kFill, {kTo, _, _, kSize, kSize}, waiting(k16)},
  {"hipMemsetD2D32", kFill, {kTo, _, _, kSize, kSize}, waiting(k32)},
  {"hipMemset2DAsync", kFill, {kTo, _, _, kSize, kSize, kStream}},
  {"hipMemsetD2D8Async", kFill, {kTo, _, _, kSize, kSize, kStream}},
  {"hipMemsetD2D16Async", kFill, {kTo, _, _, kSize, kSize, kStream}, k16},
  {"hipMemsetD2D32Async", kFill, {kTo, _, _, kSize, kSize, kStream}, k32},
  {"hipMemset3D", kFill, {_, _, _, _, _, _, kTo, _, _, _, kSize, kSize, kSize}, kWaits},
  {"hipMemset3DAsync", kFill, {_, kStream, _, _, _, _, kTo, _, _, _, kSize, kSize, kSize}},
  {"hipMemPrefetchAsync", kPrefetch, {kHandle, kSize, _, kStream}},
  {"hipMemPrefetchAsync_v2", kPrefetch, {kHandle, kSize, _, _, kStream}},

  {"hipEventRecord", kRecord, {kHandle, kStream}},
  {"hipEventRecordWithFlags", kRecord, {kHandle, kStream, _}},
  {"hipStreamWriteValue32", kRecord, {kStream, _, _, _}},
  {"hipStreamWriteValue64", kRecord, {kStream, _, _, _}},
  {"hipStreamBatchMemOp", kRecord, {kStream, _, _, _}},
  {"hipSignalExternalSemaphoresAsync", kRecord, {_, _, _, kStream}},
  {"hipStreamAttachMemAsync", kRecord, {kStream, _, _, _}},
  {"hipStreamWaitEvent", kWait, {kStream, kHandle, _}},
  {"hipStreamWaitValue32", kWait, {kStream, _, _, _, _}},
  {"hipStreamWaitValue64", kWait, {kStream, _, _, _, _}},
  {"hipWaitExternalSemaphoresAsync", kWait, {_, _, _, kStream}},
  {"hipStreamAddCallback", kCallback, {kStream, _, _, _}},
  {"hipLaunchHostFunc", kCallback, {kStream, _, _}},

  {"hipStreamSynchronize", kSynchronize, {kStream}, kWaits},
  {"hipEventSynchronize", kSynchronize, {kHandle}, kWaits},
  {"hipDeviceSynchronize", kSynchronize, {}, kWaits},
  {"hipCtxSynchronize", kSynchronize, {}, kWaits},
  {"hipStreamQuery", kPoll, {kStream}},
  {"hipEventQuery", kPoll, {kHandle}},

  {"hipMalloc", kAllocate, {kMade, kSize}},
  {"hipExtMallocWithFlags", kAllocate, {kMade, kSize, _}},
  {"hipMallocPitch", kAllocate, {kMade, kPitch, _, kSize}},
  {"hipMemAllocPitch", kAllocate, {kMade, kPitch, _, kSize, _}},
  {"hipMalloc3D", kAllocate, {kMade, _, _, _, _, _, _, kSize, kSize}, shaped(Shape::kRuntime3d)},
  {"hipMallocAsync", kAllocate, {kMade, kSize, kStream}},
  {"hipMallocFromPoolAsync", kAllocate, {kMade, kSize, _, kStream}},
  {"hipMallocManaged", kAllocate, {kMade, kSize, _}, listed(HostMemory::kManaged)},
  {"hipHostMalloc", kAllocate, {kMade, kSize, _}, kPinned},
  {"hipHostAlloc", kAllocate, {kMade, kSize, _}, kPinned},
  {"hipMallocHost", kAllocate, {kMade, kSize}, kPinned},
  {"hipMemAllocHost", kAllocate, {kMade, kSize}, kPinned},
  {"hipHostRegister", kAllocate, {kHandle, kSize, _}, listed(HostMemory::kPinned)},
  {"hipMemMap", kAllocate, {kHandle, kSize, _, _, _}, listed(HostMemory::kNone)},
  {"hipMallocArray", kAllocate, {kMade, _, _, _, _}},
  {"hipMalloc3DArray", kAllocate, {kMade, _, _, _, _, _, _, _, _}},
  {"hipMallocMipmappedArray", kAllocate, {kMade, _, _, _, _, _, _, _, _}},
  {"hipArrayCreate", kAllocate, {kMade, _}},
  {"hipArray3DCreate", kAllocate, {kMade, _}},
  {"hipMipmappedArrayCreate", kAllocate, {kMade, _, _}},
  {"hipFree", kFree, {kHandle}, kWaits},
  {"hipFreeAsync", kFree, {kHandle, kStream}},
  {"hipHostFree", kFree, {kHandle}, kWaits},
  {"hipFreeHost", kFree, {kHandle}, kWaits},
  {"hipHostUnregister", kFree, {kHandle}, kWaits},
  {"hipMemUnmap", kFree, {kHandle, kSize}},
  {"hipFreeArray", kFree, {kHandle}, kWaits},
  {"hipArrayDestroy", kFree, {kHandle}, kWaits},
  {"hipFreeMipmappedArray", kFree, {kHandle}, kWaits},
  {"hipMipmappedArrayDestroy", kFree, {kHandle}, kWaits},

  {"hipModuleLoad", kLoad, {kMade, _}},
  {"hipModuleLoadData", kLoad, {kMade, _}},
  {"hipModuleLoadDataEx", kLoad, {kMade, _, _, _, _}},
  {"hipModuleLoadFatBinary", kLoad, {kMade, _}},
  {"hipLibraryLoadData", kLoad, {kMade, _, _, _, _, _, _, _}},
  {"hipLibraryLoadFromFile", kLoad, {kMade, _, _, _, _, _, _, _}},

  {"hipStreamCreate", kCreate, {kNewStream}},
  {"hipStreamCreateWithFlags", kCreate, {kNewStream, _}},
  {"hipStreamCreateWithPriority", kCreate, {kNewStream, _, _}},
  {"hipExtStreamCreateWithCUMask", kCreate, {kNewStream, _, _}},
  {"hipEventCreate", kCreate, {kMade}},
  {"hipEventCreateWithFlags", kCreate, {kMade, _}},
  {"hipIpcOpenEventHandle", kCreate, {kMade, _, _, _, _, _, _, _, _, _, _, _, _, _}},
  {"hipIpcOpenMemHandle", kCreate, {kMade, _, _, _, _, _, _, _, _, _, _, _, _, _}},
  {"hipGraphCreate", kCreate, {kMade, _}},
  {"hipGraphClone", kCreate, {kMade, _}},
  {"hipGraphInstantiate", kCreate, {kMade, _, _, _, _}},
  {"hipGraphInstantiateWithFlags", kCreate, {kMade, _, _}},
  {"hipGraphInstantiateWithParams", kCreate, {kMade, _, _}},
  {"hipMemCreate", kCreate, {kMade, kSize, _, _}},
  {"hipGraphExecUpdate", kUpdate, {kHandle, _, _, _}},
  {"hipGraphUpload", kUpdate, {kHandle, kStream}},
  {"hipStreamDestroy", kDestroy, {kStream}, kWaits},
  {"hipEventDestroy", kDestroy, {kHandle}},
  {"hipGraphDestroy", kDestroy, {kHandle}},
  {"hipGraphExecDestroy", kDestroy, {kHandle}},
  {"hipIpcCloseMemHandle", kDestroy, {kHandle}, kWaits},
  {"hipMemRelease", kDestroy, {kHandle}},
  {"hipModuleUnload", kDestroy, {kHandle}},
  {"hipLibraryUnload", kDestroy, {kHandle}},
  {"hipDeviceReset", kDestroy, {}},
  {"hipStreamBeginCapture", kCapture, {kStream, _}},
  {"hipStreamBeginCaptureToGraph", kCapture, {kStream, kHandle, _, _, _, _}},
  {"hipStreamEndCapture", kCapture, {kStream, kMade}},
};
// clang-format on

static_assert(std::size(kApis) <= kMostApis);

}  // namespace

std::span<const Api> all_apis() { return kApis; }

}  // namespace rocproxy::calls
