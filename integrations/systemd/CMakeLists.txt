set(units "${PROJECT_BINARY_DIR}/lib/systemd/system")
set(program "${PROJECT_BINARY_DIR}/bin/gpufence")
configure_file(gpufence.service.in "${units}/gpufence.service" @ONLY)
configure_file(gpufence.socket "${units}/gpufence.socket" COPYONLY)

# The unit names the program, and `cmake --install --prefix` can still move that.
install(CODE "
  set(program \"\${CMAKE_INSTALL_PREFIX}/bin/gpufence\")
  configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/gpufence.service.in\" \"${CMAKE_CURRENT_BINARY_DIR}/gpufence.service\" @ONLY)
")
install(FILES gpufence.socket "${CMAKE_CURRENT_BINARY_DIR}/gpufence.service" DESTINATION lib/systemd/system)
