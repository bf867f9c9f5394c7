# Writes FILES, which are relative to ROOT, to OUTPUT as C++ initializers of {name, text}.
set(initializers "")
foreach(name IN LISTS FILES)
  file(READ ${ROOT}/${name} text)
  string(APPEND initializers "{\"${name}\", R\"ingot(${text})ingot\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${initializers}")
