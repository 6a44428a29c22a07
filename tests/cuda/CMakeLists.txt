add_subdirectory(simulator)
add_subdirectory(attention)
add_subdirectory(device)
add_subdirectory(kit)
