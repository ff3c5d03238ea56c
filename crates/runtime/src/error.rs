//! HIP's error codes. Programs match the messages too, so they are the ones that AMD's runtime gives.

use std::ffi::CStr;

pub type Result<T> = std::result::Result<T, Error>;

macro_rules! errors {
    ($($code:literal $name:ident $message:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(i32)]
        pub enum Error {
            $($name = $code,)*
        }

        impl Error {
            pub fn from_code(code: i32) -> Option<Self> {
                match code {
                    $($code => Some(Self::$name),)*
                    _ => None,
                }
            }

            /// As in HIP's header, such as `hipErrorInvalidValue`.
            pub fn name(self) -> &'static CStr {
                let name = match self {
                    $(Self::$name => concat!("hipError", stringify!($name), "\0"),)*
                };
                CStr::from_bytes_with_nul(name.as_bytes()).expect("the name ends in a NUL")
            }

            pub fn message(self) -> &'static CStr {
                match self {
                    $(Self::$name => $message,)*
                }
            }
        }
    };
}

errors! {
    1 InvalidValue c"invalid argument"
    2 OutOfMemory c"out of memory"
    3 NotInitialized c"initialization error"
    4 Deinitialized c"driver shutting down"
    5 ProfilerDisabled c"profiler disabled while using external profiling tool"
    6 ProfilerNotInitialized c"profiler is not initialized"
    7 ProfilerAlreadyStarted c"profiler already started"
    8 ProfilerAlreadyStopped c"profiler already stopped"
    9 InvalidConfiguration c"invalid configuration argument"
    12 InvalidPitchValue c"invalid pitch argument"
    13 InvalidSymbol c"invalid device symbol"
    17 InvalidDevicePointer c"invalid device pointer"
    21 InvalidMemcpyDirection c"invalid copy direction for memcpy"
    35 InsufficientDriver c"driver version is insufficient for runtime version"
    52 MissingConfiguration c"__global__ function call is not configured"
    53 PriorLaunchFailure c"unspecified launch failure in prior launch"
    98 InvalidDeviceFunction c"invalid device function"
    100 NoDevice c"no ROCm-capable device is detected"
    101 InvalidDevice c"invalid device ordinal"
    200 InvalidImage c"device kernel image is invalid"
    201 InvalidContext c"invalid device context"
    202 ContextAlreadyCurrent c"context is already current context"
    205 MapFailed c"mapping of buffer object failed"
    206 UnmapFailed c"unmapping of buffer object failed"
    207 ArrayIsMapped c"array is mapped"
    208 AlreadyMapped c"resource already mapped"
    209 NoBinaryForGpu c"no kernel image is available for execution on the device"
    210 AlreadyAcquired c"resource already acquired"
    211 NotMapped c"resource not mapped"
    212 NotMappedAsArray c"resource not mapped as array"
    213 NotMappedAsPointer c"resource not mapped as pointer"
    214 ECCNotCorrectable c"uncorrectable ECC error encountered"
    215 UnsupportedLimit c"limit is not supported on this architecture"
    216 ContextAlreadyInUse c"exclusive-thread device already in use by a different thread"
    217 PeerAccessUnsupported c"peer access is not supported between these two devices"
    218 InvalidKernelFile c"invalid kernel file"
    219 InvalidGraphicsContext c"invalid OpenGL or DirectX context"
    300 InvalidSource c"device kernel image is invalid"
    301 FileNotFound c"file not found"
    302 SharedObjectSymbolNotFound c"shared object symbol not found"
    303 SharedObjectInitFailed c"shared object initialization failed"
    304 OperatingSystem c"OS call failed or operation not supported on this OS"
    400 InvalidHandle c"invalid resource handle"
    401 IllegalState c"the operation cannot be performed in the present state"
    500 NotFound c"named symbol not found"
    600 NotReady c"device not ready"
    700 IllegalAddress c"an illegal memory access was encountered"
    701 LaunchOutOfResources c"too many resources requested for launch"
    702 LaunchTimeOut c"the launch timed out and was terminated"
    704 PeerAccessAlreadyEnabled c"peer access is already enabled"
    705 PeerAccessNotEnabled c"peer access has not been enabled"
    708 SetOnActiveProcess c"cannot set while device is active in this process"
    709 ContextIsDestroyed c"context is destroyed"
    710 Assert c"device-side assert triggered"
    712 HostMemoryAlreadyRegistered c"part or all of the requested memory range is already mapped"
    713 HostMemoryNotRegistered c"pointer does not correspond to a registered memory region"
    719 LaunchFailure c"unspecified launch failure"
    720 CooperativeLaunchTooLarge c"too many blocks in cooperative launch"
    801 NotSupported c"operation not supported"
    900 StreamCaptureUnsupported c"operation not permitted when stream is capturing"
    901 StreamCaptureInvalidated c"operation failed due to a previous error during capture"
    902 StreamCaptureMerge c"operation would result in a merge of separate capture sequences"
    903 StreamCaptureUnmatched c"capture was not ended in the same stream as it began"
    904 StreamCaptureUnjoined c"capturing stream has unjoined work"
    905 StreamCaptureIsolation c"dependency created on uncaptured work in another stream"
    906 StreamCaptureImplicit c"operation would make the legacy stream depend on a capturing blocking stream"
    907 CapturedEvent c"operation not permitted on an event last recorded in a capturing stream"
    908 StreamCaptureWrongThread c"attempt to terminate a thread-local capture sequence from another thread"
    910 GraphExecUpdateFailure c"the graph update was not performed because it included changes which violated constraints specific to instantiated graph update"
    911 InvalidChannelDescriptor c"invalid channel descriptor"
    912 InvalidTexture c"invalid texture"
    999 Unknown c"unknown error"
    1052 RuntimeMemory c"runtime memory call returned error"
    1053 RuntimeOther c"runtime call other than memory returned error"
}

impl Error {
    /// Fails with this error unless `condition` holds.
    pub fn unless(self, condition: bool) -> Result<()> {
        if condition { Ok(()) } else { Err(self) }
    }
}
