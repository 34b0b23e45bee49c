module example.com/goproject

go 1.26.8

require boxbuild v0.0.0

replace boxbuild => ../..
