// Command counter is a server that counts, in /data, how often SIGQUIT has stopped it.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	// As databases do, which only the folder's owner can.
	if err := os.Chmod("/data", 0o700); err != nil {
		log.Fatal(err)
	}
	stops, _ := os.ReadFile("/data/stops")
	quit := make(chan os.Signal, 1)
	signal.Notify(quit, syscall.SIGQUIT)
	go func() {
		log.Fatal(http.ListenAndServe("localhost:9000", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "%s %s, after %d clean stops", os.Args[1], os.Getenv("OWN"), len(stops))
		})))
	}()
	<-quit
	if err := os.WriteFile("/data/stops", append(stops, '.'), 0o600); err != nil {
		log.Fatal(err)
	}
}
