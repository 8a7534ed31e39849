// A stand-in for libnvidia-encode.so.1, compiled against its real header, and for the CUDA contexts that it
// needs. Its node is nvidia8. STAND_IN=570: nothing encodes while /dev/nvidia7 is closed. STAND_IN=none: no
// GPU has an encoder.
#include <ffnvcodec/nvEncodeAPI.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kGpus = 8 };
static char contexts[kGpus];

int cuDevicePrimaryCtxRetain(void** context, int device) {
  *context = &contexts[device];
  return 0;
}

int cuDevicePrimaryCtxRelease_v2(int device) {
  return device < kGpus ? 0 : 1;
}

static NVENCSTATUS open_session(NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS* request, void** session) {
  NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS plain = {request->version, NV_ENC_DEVICE_TYPE_CUDA, request->device,
                                                NULL, request->apiVersion};
  if (memcmp(&plain, request, sizeof plain) != 0 ||
      (request->version ^ request->apiVersion) !=
          (NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS_VER ^ NVENCAPI_VERSION))
    return NV_ENC_ERR_INVALID_PARAM;
  const char* mode = getenv("STAND_IN");
  if (mode != NULL && strcmp(mode, "none") == 0) return NV_ENC_ERR_NO_ENCODE_DEVICE;
  if (mode != NULL && strcmp(mode, "570") == 0 && access("/dev/nvidia7", R_OK) != 0)
    return NV_ENC_ERR_UNSUPPORTED_DEVICE;
  *session = contexts;
  return NV_ENC_SUCCESS;
}

static NVENCSTATUS close_session(void* session) {
  if (session != contexts) abort();
  return NV_ENC_SUCCESS;
}

NVENCSTATUS NvEncodeAPICreateInstance(NV_ENCODE_API_FUNCTION_LIST* functions) {
  if (functions->version >> 28 != 7 ||
      (functions->version >> 16 & 0xff) != (NV_ENCODE_API_FUNCTION_LIST_VER >> 16 & 0xff))
    return NV_ENC_ERR_INVALID_VERSION;
  *functions = (NV_ENCODE_API_FUNCTION_LIST){.nvEncOpenEncodeSessionEx = open_session,
                                             .nvEncDestroyEncoder = close_session};
  return NV_ENC_SUCCESS;
}

NVENCSTATUS NvEncodeAPIGetMaxSupportedVersion(uint32_t* version) {
  *version = 12 << 4 | 2;
  return NV_ENC_SUCCESS;
}
