monitor mu, thinn(2)

# location: 1:13
# cause: no option 'thinn'
# help: thin and type
