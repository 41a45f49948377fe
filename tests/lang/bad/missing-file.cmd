model in

# location: 1:1
# cause: takes one name
