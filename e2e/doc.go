// Package e2e tests Weft as people use it: through the built binary.
package e2e
