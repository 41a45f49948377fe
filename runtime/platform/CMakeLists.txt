# Every call to the operating system or to ICU. A port replaces the sources of this directory and keeps its headers.
find_package(ICU REQUIRED COMPONENTS uc)

conjux_layer(platform LIBRARIES ICU::uc Threads::Threads)
