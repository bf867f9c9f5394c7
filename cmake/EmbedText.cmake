# Writes FILES, which are relative to ROOT, to OUTPUT as C++ initializers of {name, text}. A file
# with an absolute path is named by the last part of that.
set(initializers "")
foreach(name IN LISTS FILES)
  cmake_path(ABSOLUTE_PATH name BASE_DIRECTORY ${ROOT} OUTPUT_VARIABLE path)
  file(READ ${path} text)
  if(IS_ABSOLUTE ${name})
    cmake_path(GET path FILENAME name)
  endif()
  string(APPEND initializers "{\"${name}\", R\"ingot(${text})ingot\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${initializers}")
