find_package(Boost REQUIRED CONFIG)

# families/NAME.cpp defines `Family families::NAME()`. A log density is recognised as the first of these that fits.
set(families
  uniform beta normal gamma inv_gamma inv_chi2 pareto log_normal gen_gamma dirichlet wishart inv_wishart
  flat half_normal half_cauchy student_t cauchy laplace logistic exponential chi2 weibull f scaled_gamma
  noncentral_chi2 noncentral_t normal_mixture
  bernoulli binomial poisson geometric neg_binomial beta_binomial discrete_uniform hypergeometric categorical
  ordered_logistic multinomial sample mv_normal mv_student_t lkj
  interval round sum)

list(TRANSFORM families REPLACE ".+" "CONJUX_FAMILY(\\0)" OUTPUT_VARIABLE entries)
list(JOIN entries "\n" entries)
file(CONFIGURE OUTPUT family_list.inc CONTENT "${entries}\n")
list(TRANSFORM families REPLACE ".+" "families/\\0.cpp" OUTPUT_VARIABLE family_sources)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
conjux_layer(distributions SOURCES ${family_sources} USES expr lang LIBRARIES Boost::headers)
target_include_directories(conjux_distributions PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# The families are small and include the same headers, so they are compiled as one: their local names must differ.
set_target_properties(conjux_distributions PROPERTIES UNITY_BUILD ON)
if(CONJUX_UNITY)
  set(sources univariate.cpp)  # GCC warns of its private types in an included file
endif()
set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
