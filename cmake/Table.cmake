# Writes OUTPUT with one line, ENTRY(name), for each FOLDER/name.cpp, so that a new file there is listed
# in its table without a second edit.
function(gpufence_table folder output)
  file(GLOB files CONFIGURE_DEPENDS "${folder}/*.cpp")
  set(lines "")
  foreach(file IN LISTS files)
    get_filename_component(name "${file}" NAME_WE)
    string(APPEND lines "ENTRY(${name})\n")
  endforeach()
  file(CONFIGURE OUTPUT "${output}" CONTENT "${lines}")
endfunction()
