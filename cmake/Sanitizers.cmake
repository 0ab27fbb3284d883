# OARLOCK_SANITIZE builds for `make sanitize` and `make fuzz`: quickly, with one instruction set.
add_compile_options(-fsanitize=${OARLOCK_SANITIZE} -fno-sanitize-recover=all -O0 -g1)
add_compile_definitions(HWY_COMPILE_ONLY_STATIC)
if(OARLOCK_SANITIZE MATCHES address)
  add_compile_options(-march=native)  # The widest loads reach furthest.
  add_compile_definitions(OARLOCK_CHECKS_ADDRESSES)
endif()
add_link_options(-fsanitize=${OARLOCK_SANITIZE})
