ingot_library(ingot_kv_cache KvCache.cpp PagePool.cpp LINK ingot_schema)
