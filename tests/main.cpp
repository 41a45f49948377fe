// The entry point of every test program under Catch2 2; version 3 ships its own.
#define CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>
