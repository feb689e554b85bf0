/* libcuda's binary interface. The names are ours, so that a test can set them beside cuda.h. */
#pragma once

#include <stdint.h>

/* The name, the code, and the text that the driver gives. */
#define DRV_ERRORS(X)                                                                              \
    X(INVALID_VALUE, 1, "invalid argument")                                                        \
    X(OUT_OF_MEMORY, 2, "out of memory")                                                           \
    X(NOT_INITIALIZED, 3, "initialization error")                                                  \
    X(STUB_LIBRARY, 34, "CUDA driver is a stub library")                                           \
    X(DEVICE_UNAVAILABLE, 46, "CUDA-capable device(s) is/are busy or unavailable")                 \
    X(NO_DEVICE, 100, "no CUDA-capable device is detected")                                        \
    X(INVALID_DEVICE, 101, "invalid device ordinal")                                               \
    X(INVALID_CONTEXT, 201, "invalid device context")                                              \
    X(NO_BINARY_FOR_GPU, 209, "no kernel image is available for execution on the device")          \
    X(ECC_UNCORRECTABLE, 214, "uncorrectable ECC error encountered")                               \
    X(OPERATING_SYSTEM, 304, "OS call failed or operation not supported on this OS")               \
    X(NOT_FOUND, 500, "named symbol not found")                                                    \
    X(CONTEXT_IS_DESTROYED, 709, "context is destroyed")                                           \
    X(NOT_PERMITTED, 800, "operation not permitted")                                               \
    X(NOT_SUPPORTED, 801, "operation not supported")                                               \
    X(SYSTEM_NOT_READY, 802, "system not yet initialized")                                         \
    X(SYSTEM_DRIVER_MISMATCH, 803,                                                                 \
      "system has unsupported display driver / cuda driver combination")                           \
    X(COMPAT_NOT_SUPPORTED_ON_DEVICE, 804,                                                         \
      "forward compatibility was attempted on non supported HW")                                   \
    X(MPS_CONNECTION_FAILED, 805,                                                                  \
      "MPS client failed to connect to the MPS control daemon or the MPS server")                  \
    X(MPS_RPC_FAILURE, 806,                                                                        \
      "the remote procedural call between the MPS server and the MPS client failed")               \
    X(MPS_SERVER_NOT_READY, 807, "MPS server is not ready to accept new MPS client requests")      \
    X(MPS_MAX_CLIENTS_REACHED, 808,                                                                \
      "the hardware resources required to create MPS client have been exhausted")                  \
    X(MPS_MAX_CONNECTIONS_REACHED, 809,                                                            \
      "the hardware resources required to support device connections have been exhausted")         \
    X(MPS_CLIENT_TERMINATED, 810, "the MPS client has been terminated by the server")              \
    X(UNKNOWN, 999, "unknown error")

#define DRV_ENUMERATOR(name, code, text) DRV_##name = (code),
enum { DRV_SUCCESS = 0, DRV_ERRORS(DRV_ENUMERATOR) };

enum {
    DRV_DEVICE_ATTRIBUTE_COMPUTE_MODE = 20,
    DRV_DEVICE_ATTRIBUTE_PCI_BUS_ID = 33,
    DRV_DEVICE_ATTRIBUTE_PCI_DEVICE_ID = 34,
    DRV_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID = 50,
    DRV_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
    DRV_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
    DRV_DEVICE_ATTRIBUTE_MPS_ENABLED = 133,
    DRV_GET_PROC_ADDRESS_SUCCESS = 0,
    DRV_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND = 1,
    DRV_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT = 2,
};

struct drv_uuid {
    uint8_t bytes[16];
};

struct drv_context;
