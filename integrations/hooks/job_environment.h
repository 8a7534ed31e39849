// How the wrapper hands the job's variables to hook-launch: each with this before its name, so that neither
// the loader nor a library acts on it.
#pragma once

#define GPUFENCE_JOB_VARIABLE_PREFIX "job:"
