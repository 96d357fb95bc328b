cmake_minimum_required(VERSION 3.18)
project(shiftright LANGUAGES CXX)

# MSVC lacks the kernels' vector types, and GCC for Windows misaligns them on the stack.
if(WIN32 AND (MSVC OR NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang))
  message(FATAL_ERROR "On Windows, shiftright needs clang++. See docs/windows.md.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
# With contraction off, only the kernels' explicit fma fuses, so every tile shape rounds alike.
add_compile_options(-ffp-contract=off -fno-math-errno)
find_package(Threads REQUIRED)
if(MINGW)
  add_link_options(-static)  # so that the module needs no DLL of the compiler's
endif()

add_library(arithmetic STATIC
  csrc/attention.cpp csrc/cache.cpp csrc/dispatch.cpp csrc/head.cpp csrc/linear.cpp csrc/linear_int4.cpp
  csrc/memory.cpp csrc/program.cpp csrc/recent_rows.cpp csrc/selection.cpp csrc/system.cpp csrc/thread_pool.cpp)
target_include_directories(arithmetic PUBLIC csrc)
target_link_libraries(arithmetic PUBLIC Threads::Threads)
target_compile_options(arithmetic PRIVATE -Wall -Wextra)

function(add_kernels name header)
  add_library(${name} OBJECT csrc/kernels/kernels.cpp)
  target_compile_definitions(${name} PRIVATE ISA=${name} ISA_HEADER=${header})
  target_compile_options(${name} PRIVATE ${ARGN})
  target_sources(arithmetic PRIVATE $<TARGET_OBJECTS:${name}>)
endfunction()

add_kernels(portable isa_portable.h)
set(processor ${CMAKE_SYSTEM_PROCESSOR})
if(CMAKE_OSX_ARCHITECTURES)
  set(processor ${CMAKE_OSX_ARCHITECTURES})
endif()
if(processor MATCHES "^(x86_64|amd64|AMD64)$")
  set(avx2_flags -mavx2 -mfma -mf16c)
  add_kernels(avx2 isa_avx2.h ${avx2_flags})
  add_kernels(avx_vnni isa_avx2.h ${avx2_flags} -mavxvnni)
  add_kernels(avx512_vnni isa_avx512.h ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
elseif(processor MATCHES "^(aarch64|arm64)$")
  add_kernels(neon_dot isa_neon.h -march=armv8.2-a+dotprod)
endif()

if(SKBUILD)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(nanobind CONFIG REQUIRED)
  nanobind_add_module(_native NOMINSIZE NOSTRIP csrc/bindings.cpp)
  target_link_libraries(_native PRIVATE arithmetic)
  install(TARGETS _native LIBRARY DESTINATION shiftright/backends/cpu)
else()
  # The kernel check needs no Python, so it also runs under emulators and sanitizers.
  add_executable(kernel_check tests/native/kernel_check.cpp)
  target_link_libraries(kernel_check PRIVATE arithmetic)
endif()
