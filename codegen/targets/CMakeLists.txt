ingot_library(ingot_targets Target.cpp LINK ingot_support)

# The table's AMD processors, for kernels that are built with ingot itself.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Target.cpp)
file(STRINGS Target.cpp rows REGEX "\\.name = \"gfx")
string(REGEX MATCHALL "gfx[0-9a-f]+" processors "${rows}")
set_target_properties(ingot_targets PROPERTIES AMD_PROCESSORS "${processors}")
