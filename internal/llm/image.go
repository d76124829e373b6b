package llm

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // the formats that models take
	_ "image/jpeg"
	_ "image/png"
	"io"
	"slices"

	_ "golang.org/x/image/webp"
)

// The largest image that every provider takes: 5 MB once it is in base64.
const (
	maxImageBytes = 5_000_000 * 3 / 4
	maxImageSide  = 8000
)

// IsImageType reports whether models take images of this media type.
func IsImageType(mediaType string) bool {
	return slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType)
}

// ReadImage reads an image and checks it whole. One that a provider refuses
// would stay in the history and fail every later request.
func ReadImage(r io.Reader) (Image, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxImageBytes+1))
	if err != nil {
		return Image{}, err
	}
	if len(data) > maxImageBytes {
		return Image{}, errors.New("the image is over 3.75 MB; make a smaller copy")
	}
	size, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err == nil && max(size.Width, size.Height) > maxImageSide {
		return Image{}, fmt.Errorf("the image is %d by %d pixels, and no side may be over %d; make a smaller copy", size.Width, size.Height, maxImageSide)
	}
	if err == nil {
		_, _, err = image.Decode(bytes.NewReader(data))
	}
	if err != nil {
		return Image{}, fmt.Errorf("not a sound PNG, JPEG, GIF or WebP image: %w", err)
	}
	return Image{MediaType: "image/" + format, Data: data}, nil
}
