add_executable(pbs-helper helper.cpp)
target_link_libraries(pbs-helper PRIVATE gpufence_core)
set_target_properties(pbs-helper PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec/gpufence")
set(helper "${PROJECT_BINARY_DIR}/libexec/gpufence/pbs-helper")
configure_file(hook.py "${PROJECT_BINARY_DIR}/share/gpufence/pbs-hook.py" @ONLY)

# PBS runs its own copy of the hook, which must therefore name the helper. `cmake --install --prefix` can move that.
install(CODE "
  set(helper \"\${CMAKE_INSTALL_PREFIX}/libexec/gpufence/pbs-helper\")
  configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/hook.py\" \"${CMAKE_CURRENT_BINARY_DIR}/pbs-hook.py\" @ONLY)
")
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/pbs-hook.py" DESTINATION share/gpufence)
install(TARGETS pbs-helper DESTINATION libexec/gpufence)
