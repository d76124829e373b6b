package rank

import (
	"os"
	"strconv"
)

func tune(name string, v float64) float64 {
	if f, err := strconv.ParseFloat(os.Getenv("T_"+name), 64); err == nil {
		return f
	}
	return v
}

var (
	k1              = tune("k1", 0.8)
	lengthEffect    = tune("b", 0.5)
	assistantPrior  = tune("as", 0.4)
	namedBoost      = tune("named", 1.5)
	nameWeight      = tune("namew", 0.2)
	fillerWeight    = tune("fill", 0.3)
	characterWeight = tune("char", 0.6)
	before1         = tune("p1", 0.3)
	before2         = tune("p2", 0.3)
	after1          = tune("n1", 0.2)
	after2          = tune("n2", 0.2)
	answerShare     = tune("ans", 0.7)
	askShare        = tune("ask", 0.7)
	sameMessage     = tune("same", 0.5)
	shortTurn       = tune("short", 25)
	dateBoost       = tune("date", 1)
	dateWeight      = tune("datew", 0.5)
	whenBoost       = tune("when", 1.3)
	topicShare      = tune("topic", 0.2)
	feedbackWeight  = tune("fb", 0.15)
	feedbackHits    = int(tune("fbh", 5))
	feedbackTerms   = int(tune("fbt", 10))
	seedCost        = int(tune("seed", 66))
	substance       = tune("sub", 0)
	crossRole       = tune("cross", 1)
	kinWeight       = tune("kin", 0.3)
)
