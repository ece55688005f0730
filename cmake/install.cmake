# What `cmake --install` gives. The prefix may be chosen then, and the tree may be moved afterwards.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# The interface only grows, so the library's soname never changes.
set_target_properties(onnxmend PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_include_directories(onnxmend INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
add_library(onnxmend::onnxmend ALIAS onnxmend)

install(TARGETS onnxmend_cli)
install(TARGETS onnxmend EXPORT onnxmend)
install(FILES include/onnxmend.h TYPE INCLUDE)
install(FILES docs/onnxmend.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/onnxmend)
install(EXPORT onnxmend NAMESPACE onnxmend:: FILE onnxmend-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(onnxmend-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/onnxmend-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
  ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/onnxmend.pc.in onnxmend.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/onnxmend.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
