update 1e3

# location: 1:8
# cause: integer
