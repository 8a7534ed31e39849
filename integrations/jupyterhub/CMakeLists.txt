configure_file(hub.py "${PROJECT_BINARY_DIR}/share/gpufence/jupyterhub.py" COPYONLY)
install(FILES hub.py DESTINATION share/gpufence RENAME jupyterhub.py)
