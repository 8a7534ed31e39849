cmake_minimum_required(VERSION 3.20)
project(gpufence VERSION 0.2.0 LANGUAGES C CXX)

include(CTest)
include(GNUInstallDirs)
include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Table.cmake)

add_subdirectory(src)

# Each adapter decides for itself whether the headers it needs are there.
file(GLOB parts CONFIGURE_DEPENDS sim/CMakeLists.txt integrations/*/CMakeLists.txt)
if(BUILD_TESTING)
  file(GLOB test_parts CONFIGURE_DEPENDS tests/*/CMakeLists.txt bench/CMakeLists.txt)
  list(APPEND parts ${test_parts})
endif()
foreach(part IN LISTS parts)
  get_filename_component(folder "${part}" DIRECTORY)
  add_subdirectory("${folder}")
endforeach()
