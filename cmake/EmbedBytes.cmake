# Writes NAME.SUFFIX for each of NAMES to OUTPUT, as C++ initializers of {name, string view}.
set(initializers "")
foreach(name IN LISTS NAMES)
  file(READ ${name}.${SUFFIX} digits HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped ${digits})
  string(APPEND initializers "{\"${name}\", \"${escaped}\"sv},\n")
endforeach()
file(WRITE ${OUTPUT} "${initializers}")
