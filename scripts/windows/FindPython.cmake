# Stands in for CMake's own module, which wants the headers of the interpreter that runs the build.
add_executable(Python::Interpreter IMPORTED)
set_target_properties(Python::Interpreter PROPERTIES IMPORTED_LOCATION ${Python_EXECUTABLE})

set(Python_VERSION ${WINDOWS_PYTHON_VERSION})
set(Python_INCLUDE_DIRS ${WINDOWS_PYTHON}/include)
string(REPLACE "." "" digits ${Python_VERSION})
add_library(Python::Module INTERFACE IMPORTED)
target_include_directories(Python::Module INTERFACE ${Python_INCLUDE_DIRS})
target_link_libraries(Python::Module INTERFACE ${WINDOWS_PYTHON}/libs/python${digits}.lib)
set(SKBUILD_SOABI cp${digits}-win_amd64)
set(NB_SUFFIX .${SKBUILD_SOABI}.pyd)
