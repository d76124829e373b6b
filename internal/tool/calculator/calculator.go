// Package calculator gives the model exact arithmetic.
package calculator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"

	"example.com/weft/internal/tool"
)

type args struct {
	A         json.Number `json:"a"`
	B         json.Number `json:"b"`
	Operation string      `json:"operation" oneof:"add subtract multiply divide"`
}

// Tool returns the calculator. It works on the decimals as written, so 0.1 + 0.2 is 0.3.
func Tool() tool.Tool {
	manifest := tool.Manifest{
		Name: "calculator", Description: "Exact arithmetic (math) on two numbers: add, subtract, multiply or divide.",
		ReadOnly: true, Catalog: true, Guests: true,
	}
	return tool.New(manifest, func(_ tool.Caller, a args) (tool.Plan, error) {
		x, y := decimal(a.A), decimal(a.B)
		if x == nil || y == nil {
			return tool.Plan{}, errors.New("a number is too long or too small")
		}
		if a.Operation == "divide" && y.Sign() == 0 {
			return tool.Plan{}, errors.New("division by zero")
		}
		return tool.Plan{
			Summary: fmt.Sprint(a.Operation, " ", a.A, " ", a.B),
			Run: func(context.Context, tool.Grant) (tool.Result, error) {
				return tool.Result{Text: calculate(a.Operation, x, y)}, nil
			},
		}, nil
	})
}

func calculate(name string, x, y *big.Rat) string {
	operation := map[string]func(z, x, y *big.Rat) *big.Rat{
		"add": (*big.Rat).Add, "subtract": (*big.Rat).Sub, "multiply": (*big.Rat).Mul, "divide": (*big.Rat).Quo,
	}[name]
	result := operation(new(big.Rat), x, y)
	if digits, exact := result.FloatPrec(); exact {
		return result.FloatString(digits)
	}
	return new(big.Float).SetRat(result).Text('g', 16)
}

// decimal returns nil for a number whose digits would not fit a result.
func decimal(number json.Number) *big.Rat {
	exact, ok := new(big.Rat).SetString(number.String())
	if !ok || exact.Num().BitLen()+exact.Denom().BitLen() > 4096 {
		return nil
	}
	return exact
}
