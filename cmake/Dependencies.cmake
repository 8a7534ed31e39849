# All three libraries are used as headers only, so their own CMake packages, which link shared objects,
# are not wanted.
function(gpufence_find_header variable header package)
  find_path(${variable} "${header}")
  if(NOT ${variable})
    message(FATAL_ERROR "${header} was not found. Install ${package}, or add its prefix to CMAKE_PREFIX_PATH.")
  endif()
  include_directories(SYSTEM "${${variable}}")
endfunction()

gpufence_find_header(FMT_INCLUDE_DIR fmt/format.h "fmt (libfmt-dev, fmt-devel)")
gpufence_find_header(JSON_INCLUDE_DIR nlohmann/json.hpp "nlohmann/json (nlohmann-json3-dev, json-devel)")
gpufence_find_header(TOML_INCLUDE_DIR toml++/toml.h "toml++ (libtomlplusplus-dev, tomlplusplus-devel)")
