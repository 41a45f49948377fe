find_package(Boost REQUIRED CONFIG)

conjux_layer(analysis USES model LIBRARIES Boost::headers Eigen3::Eigen)
