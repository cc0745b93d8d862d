# A user's project that links the client. CLIENT_DIRECTORY is the path of clients/c.
cmake_minimum_required(VERSION 3.16)
project(user LANGUAGES CXX Fortran)
add_subdirectory(${CLIENT_DIRECTORY} gaussstream)
add_executable(cxx main.cpp)
target_link_libraries(cxx gaussstream::c)
add_executable(fortran main.f90)
target_link_libraries(fortran gaussstream::fortran)
