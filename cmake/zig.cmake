# Cross-compiles with zig, for the target in the variable ZIG_TARGET, such as aarch64-macos.
if("$ENV{ZIG_TARGET}" MATCHES "macos")
  set(CMAKE_SYSTEM_NAME Darwin)
  set(CMAKE_INSTALL_NAME_TOOL true) # Apple's own, and only needed to install
else()
  set(CMAKE_SYSTEM_NAME Linux)
endif()
set(CMAKE_C_COMPILER zig cc -target $ENV{ZIG_TARGET})
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
