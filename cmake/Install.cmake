# What `cmake --install` and CPack give: the components `runtime` and `compiler`.
# The folders are fixed, since the programs and libraries find each other by relative paths.
include(CMakePackageConfigHelpers)

set(package_folder lib/cmake/ingot)
set(generated ${PROJECT_BINARY_DIR}/package)

install(TARGETS ingot RUNTIME DESTINATION bin COMPONENT runtime)
install(TARGETS libingot EXPORT ingot
        LIBRARY DESTINATION lib COMPONENT runtime INCLUDES DESTINATION include)
install(FILES runtime/capi/ingot/ingot.h DESTINATION include/ingot COMPONENT runtime)
install(EXPORT ingot NAMESPACE ingot:: FILE ingotTargets.cmake
        DESTINATION ${package_folder} COMPONENT runtime)
write_basic_package_version_file(${generated}/ingotConfigVersion.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES cmake/package/ingotConfig.cmake ${generated}/ingotConfigVersion.cmake
        DESTINATION ${package_folder} COMPONENT runtime)

set_target_properties(ingot-compile ingot-opt ingot_sim PROPERTIES
                      INSTALL_RPATH ${LLVM_LIBRARY_DIR})
install(TARGETS ingot-compile ingot-gpus ingot-hiprtc ingot-opt ingot_sim
        RUNTIME DESTINATION bin COMPONENT compiler
        LIBRARY DESTINATION lib COMPONENT compiler)

install(FILES ${INGOT_MARKED_LICENCE} RENAME copyright.marked
        DESTINATION share/doc/ingot-runtime COMPONENT runtime)
foreach(component runtime compiler)
  install(FILES LICENSE RENAME copyright
          DESTINATION share/doc/ingot-${component} COMPONENT ${component})
  string(TOUPPER ${component} upper)
  set(CPACK_ARCHIVE_${upper}_FILE_NAME
      ingot-${component}-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
endforeach()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The ingot authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Ahead-of-time compiler and runtime for language models")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_ARCHIVE_COMPONENT_INSTALL ON)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "Runs and serves compiled models: ingot and libingot.")
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SUGGESTS ingot-compiler)
# With this, a package that links libingot gets its dependency from dpkg-shlibdeps.
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_COMPILER_DESCRIPTION "Compiles models for a GPU, and simulates AMD GPUs.")
# libllvm is named because dpkg-shlibdeps may credit libLLVM to llvm-dev, which has a link to it.
set(llvm ${LLVM_VERSION_MAJOR})
set(CPACK_DEBIAN_COMPILER_PACKAGE_DEPENDS
    "ingot-runtime (= ${PROJECT_VERSION}), clang-${llvm}, lld-${llvm}, libllvm${llvm}")
set(CPACK_DEBIAN_COMPILER_PACKAGE_RECOMMENDS ca-certificates)
include(CPack)
