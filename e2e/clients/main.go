// Command clients drives Weft with OpenAI's Go client. The address and the token are in its usual variables.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
)

func main() {
	ctx, client := context.Background(), openai.NewClient()
	request := func(message openai.ChatCompletionMessageParamUnion) openai.ChatCompletionNewParams {
		return openai.ChatCompletionNewParams{Model: "weft", Messages: []openai.ChatCompletionMessageParamUnion{message}}
	}
	status := func(err error) any {
		if failure, ok := errors.AsType[*openai.Error](err); ok {
			return failure.StatusCode
		}
		return err
	}
	ask := func(message openai.ChatCompletionMessageParamUnion) any {
		reply, err := client.Chat.Completions.New(ctx, request(message))
		if err != nil {
			return status(err)
		}
		return reply.Choices[0].Message.Content
	}
	stream := func(text string) (whole openai.ChatCompletionAccumulator, err error) {
		params := request(openai.UserMessage(text))
		params.StreamOptions.IncludeUsage = openai.Bool(true)
		chunks := client.Chat.Completions.NewStreaming(ctx, params)
		for chunks.Next() {
			whole.AddChunk(chunks.Current())
		}
		return whole, chunks.Err()
	}

	if models, err := client.Models.List(ctx); err == nil {
		fmt.Println("models:", models.Data[0].ID)
	}
	fmt.Println("whole:", ask(openai.UserMessage("hi")))
	if whole, err := stream(`call calculator {"a":6,"b":7,"operation":"multiply"}`); err == nil {
		fmt.Println("stream:", whole.Choices[0].Message.Content, whole.Usage.TotalTokens > 0)
	}
	image := openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: os.Getenv("IMAGE")})
	fmt.Println("image:", ask(openai.UserMessage([]openai.ChatCompletionContentPartUnionParam{openai.TextContentPart("look"), image})))
	fmt.Println("failed:", ask(openai.UserMessage("fail")))
	if _, err := stream("break"); err != nil {
		fmt.Println("broken: error")
	}
	_, err := client.Models.List(ctx, option.WithAPIKey("wrong"))
	fmt.Println("token:", status(err))
}
