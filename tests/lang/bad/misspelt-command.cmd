compile
updte 100

# location: 2:1
# cause: unknown command
# help: 'update'
