// Command api serves the shop's price list.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

type product struct {
	Name     string `json:"name"`
	Cents    int    `json:"cents"`
	Currency string `json:"currency"`
}

func main() {
	currency := os.Getenv("CURRENCY")
	if currency == "" {
		panic("CURRENCY is not set")
	}
	http.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	http.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode([]product{{"tea", 350, currency}, {"kettle", 2900, currency}})
	})

	server := &http.Server{Addr: ":8080", ReadHeaderTimeout: 10 * time.Second}
	go func() {
		if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
			log.Fatal(err)
		}
	}()
	log.Print("listening on ", server.Addr)

	// ECS sends SIGTERM to a task that it replaces.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	<-ctx.Done()
	_ = server.Shutdown(context.Background())
}
