"""The values of hipError_t and ncclResult_t that the calls in a trace return."""

from rocproxy.trace.tables.calls import RCCL_PREFIX

NOT_READY = 600  # a poll's answer, and no failure
RCCL_IN_PROGRESS = 7  # likewise, from a communicator that does not block
RCCL_ERRORS = {
    1: "ncclUnhandledCudaError",
    2: "ncclSystemError",
    3: "ncclInternalError",
    4: "ncclInvalidArgument",
    5: "ncclInvalidUsage",
    6: "ncclRemoteError",
}

HIP_ERRORS = {
    1: "hipErrorInvalidValue",
    2: "hipErrorOutOfMemory",
    3: "hipErrorNotInitialized",
    4: "hipErrorDeinitialized",
    9: "hipErrorInvalidConfiguration",
    12: "hipErrorInvalidPitchValue",
    13: "hipErrorInvalidSymbol",
    17: "hipErrorInvalidDevicePointer",
    21: "hipErrorInvalidMemcpyDirection",
    98: "hipErrorInvalidDeviceFunction",
    100: "hipErrorNoDevice",
    101: "hipErrorInvalidDevice",
    200: "hipErrorInvalidImage",
    201: "hipErrorInvalidContext",
    209: "hipErrorNoBinaryForGpu",
    218: "hipErrorInvalidKernelFile",
    301: "hipErrorFileNotFound",
    303: "hipErrorSharedObjectInitFailed",
    400: "hipErrorInvalidHandle",
    401: "hipErrorIllegalState",
    500: "hipErrorNotFound",
    600: "hipErrorNotReady",
    700: "hipErrorIllegalAddress",
    701: "hipErrorLaunchOutOfResources",
    709: "hipErrorContextIsDestroyed",
    710: "hipErrorAssert",
    712: "hipErrorHostMemoryAlreadyRegistered",
    713: "hipErrorHostMemoryNotRegistered",
    719: "hipErrorLaunchFailure",
    720: "hipErrorCooperativeLaunchTooLarge",
    801: "hipErrorNotSupported",
    900: "hipErrorStreamCaptureUnsupported",
    901: "hipErrorStreamCaptureInvalidated",
    903: "hipErrorStreamCaptureUnmatched",
    904: "hipErrorStreamCaptureUnjoined",
    905: "hipErrorStreamCaptureIsolation",
    906: "hipErrorStreamCaptureImplicit",
    907: "hipErrorCapturedEvent",
    910: "hipErrorGraphExecUpdateFailure",
    999: "hipErrorUnknown",
}


def failure_of(api: str, result: int | None) -> str | None:
    """Return the name of the error that a function returned, or None if it did not fail."""
    is_rccl = api.startswith(RCCL_PREFIX)
    if not result or result == (RCCL_IN_PROGRESS if is_rccl else NOT_READY):
        return None
    return (RCCL_ERRORS if is_rccl else HIP_ERRORS).get(result, f"error {result}")
