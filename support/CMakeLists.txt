ingot_library(ingot_support MappedFile.cpp Npy.cpp OutputFile.cpp Progress.cpp LINK fmt::fmt tl::expected)
