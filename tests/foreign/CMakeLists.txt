add_executable(foreign-device-program foreign_device_program.c)
