set(units "${PROJECT_BINARY_DIR}/lib/systemd/system")
set(programs "${PROJECT_BINARY_DIR}/libexec/gpufence")
foreach(unit gpufence.service gpufence-seat.service)
  configure_file(${unit}.in "${units}/${unit}" @ONLY)
  # The unit names its program, and `cmake --install --prefix` can still move that.
  install(CODE "
    set(programs \"\${CMAKE_INSTALL_PREFIX}/libexec/gpufence\")
    configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/${unit}.in\" \"${CMAKE_CURRENT_BINARY_DIR}/${unit}\" @ONLY)
  ")
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/${unit}" DESTINATION lib/systemd/system)
endforeach()

foreach(unit gpufence.socket gpufence.slice)
  configure_file(${unit} "${units}/${unit}" COPYONLY)
  install(FILES ${unit} DESTINATION lib/systemd/system)
endforeach()

configure_file(session.conf "${units}/session-.scope.d/gpufence.conf" COPYONLY)
install(FILES session.conf DESTINATION lib/systemd/system/session-.scope.d RENAME gpufence.conf)
