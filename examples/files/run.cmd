model in model.bug
data in data.R
compile, nchains(2)
initialize
update 1000
monitor alpha
monitor beta
update 2000
coda *
