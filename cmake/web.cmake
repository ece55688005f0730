# Under Emscripten: the static page, in the build folder's site/. Its worker calls the public header.
set(site ${PROJECT_BINARY_DIR}/site)
file(MAKE_DIRECTORY ${site})
file(STRINGS ${PROJECT_SOURCE_DIR}/web/engine.js calls REGEX "^  [a-z_]+: \\[")
list(TRANSFORM calls REPLACE "^  ([a-z_]+):.*" "_onnxmend_\\1")
list(JOIN calls "," exports)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS web/engine.js)

add_executable(onnxmend_web $<TARGET_OBJECTS:onnxmend_objects>)
set_target_properties(onnxmend_web PROPERTIES
  OUTPUT_NAME onnxmend RUNTIME_OUTPUT_DIRECTORY ${site} LINKER_LANGUAGE C)
target_link_options(onnxmend_web PRIVATE
  --no-entry -lworkerfs.js -sMODULARIZE -sEXPORT_NAME=loadOnnxmend -sENVIRONMENT=worker
  -sWASM_BIGINT -sDYNAMIC_EXECUTION=0 -sALLOW_MEMORY_GROWTH -sTOTAL_STACK=8MB -sINITIAL_MEMORY=32MB
  -sEXPORTED_FUNCTIONS=${exports},_malloc,_free
  -sEXPORTED_RUNTIME_METHODS=cwrap,FS,WORKERFS,getValue)

file(GLOB page_files CONFIGURE_DEPENDS web/*)
foreach(file ${page_files} ${PROJECT_SOURCE_DIR}/examples/swin.onnx)
  configure_file(${file} ${site}/ COPYONLY)
endforeach()
