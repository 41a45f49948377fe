# An installation that has been moved still finds its library, and can be used by an external project.
function(run_checked)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REMOVE_RECURSE ${SCRATCH})
run_checked(${CMAKE_COMMAND} --install ${BUILD} --prefix ${SCRATCH}/first)
set(prefix ${SCRATCH}/moved)
file(RENAME ${SCRATCH}/first ${prefix})

file(WRITE ${prefix}/share/conjux/library/installed_only.cjx "function twice(x) = 2 * x\n")
file(WRITE ${SCRATCH}/model.cjx "import \"installed_only\"\np ~ Beta(twice(1), 1)\n")
run_checked(${prefix}/bin/conjux run ${SCRATCH}/model.cjx)

file(COPY ${CMAKE_CURRENT_LIST_DIR}/../../examples/outside DESTINATION ${SCRATCH})
run_checked(${CMAKE_COMMAND} -S ${SCRATCH}/outside -B ${SCRATCH}/outside/build -G ${GENERATOR} -Dconjux_ROOT=${prefix}
  -DCMAKE_CXX_COMPILER=${COMPILER} -DCMAKE_CXX_FLAGS=${FLAGS} -DCMAKE_PREFIX_PATH=${DEPENDENCIES})
run_checked(${CMAKE_COMMAND} --build ${SCRATCH}/outside/build)
execute_process(COMMAND ${SCRATCH}/outside/build/waves OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
# InvGamma(3 + 3, 2 + 6.34 / 2) has mean 5.17 / 5, and an sd of half that.
if(NOT output STREQUAL "s2 has mean 1.034 and sd 0.517\n")
  message(FATAL_ERROR "The external project printed: ${output}")
endif()
file(REMOVE_RECURSE ${SCRATCH})
