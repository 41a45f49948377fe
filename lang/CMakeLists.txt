find_package(pegtl REQUIRED)

conjux_layer(lang USES platform LIBRARIES taocpp::pegtl)
# The two grammars give the same names to different rules.
set_source_files_properties(native_grammar.cpp bugs_grammar.cpp bugs_lowering.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
