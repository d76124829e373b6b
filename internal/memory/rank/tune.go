package rank

// Tune is temporary.
var Tune = map[string]*float64{}

var (
	k1              = float64(0.8)
	lengthEffect    = float64(0.5)
	assistantPrior  = float64(0.4)
	namedBoost      = float64(1.5)
	nameWeight      = float64(0.2)
	fillerWeight    = float64(0.3)
	characterWeight = float64(0.6)
	before1         = float64(0.3)
	before2         = float64(0.3)
	after1          = float64(0.2)
	after2          = float64(0.2)
	answerShare     = float64(0.7)
	askShare        = float64(0.7)
	sameMessage     = float64(0.5)
	shortTurn       = float64(25)
	dateBoost       = float64(1)
	dateWeight      = float64(0.5)
	whenBoost       = float64(1.3)
	topicShare      = float64(0.2)
	feedbackWeight  = float64(0.15)
	feedbackHits    = float64(5)
	feedbackTerms   = float64(10)
	seedCost        = float64(66)
	substance       = float64(0.001)
	crossRole       = float64(1)
	nearHandicap    = float64(0.4)
	nearAnswer      = float64(0.5)
	meaningWeight   = float64(0.6)
	meaningPower    = float64(2)
	rerankBytes     = float64(12000)
	rerankContext   = float64(1)
	rerankSpread    = float64(5)
	rerankWeight    = float64(1)
	repeatCost      = float64(0.5)
	linkWeight      = float64(0.35)
	recency         = float64(0.02)
	latestBoost     = float64(0.3)
	wholeShare      = float64(0.5)
	bulk            = float64(0.001)
	kinWeight       = float64(0.3)
	sceneWeight     = float64(0.1)
	coverWeight     = float64(0.001)
	sameSpeaker     = float64(1)
)

func init() {
	Tune["k1"] = &k1
	Tune["lengthEffect"] = &lengthEffect
	Tune["assistantPrior"] = &assistantPrior
	Tune["namedBoost"] = &namedBoost
	Tune["nameWeight"] = &nameWeight
	Tune["fillerWeight"] = &fillerWeight
	Tune["characterWeight"] = &characterWeight
	Tune["before1"] = &before1
	Tune["before2"] = &before2
	Tune["after1"] = &after1
	Tune["after2"] = &after2
	Tune["answerShare"] = &answerShare
	Tune["askShare"] = &askShare
	Tune["sameMessage"] = &sameMessage
	Tune["shortTurn"] = &shortTurn
	Tune["dateBoost"] = &dateBoost
	Tune["dateWeight"] = &dateWeight
	Tune["whenBoost"] = &whenBoost
	Tune["topicShare"] = &topicShare
	Tune["feedbackWeight"] = &feedbackWeight
	Tune["feedbackHits"] = &feedbackHits
	Tune["feedbackTerms"] = &feedbackTerms
	Tune["seedCost"] = &seedCost
	Tune["substance"] = &substance
	Tune["crossRole"] = &crossRole
	Tune["nearHandicap"] = &nearHandicap
	Tune["nearAnswer"] = &nearAnswer
	Tune["meaningWeight"] = &meaningWeight
	Tune["meaningPower"] = &meaningPower
	Tune["rerankBytes"] = &rerankBytes
	Tune["rerankContext"] = &rerankContext
	Tune["rerankSpread"] = &rerankSpread
	Tune["rerankWeight"] = &rerankWeight
	Tune["repeatCost"] = &repeatCost
	Tune["linkWeight"] = &linkWeight
	Tune["recency"] = &recency
	Tune["latestBoost"] = &latestBoost
	Tune["wholeShare"] = &wholeShare
	Tune["bulk"] = &bulk
	Tune["kinWeight"] = &kinWeight
	Tune["sceneWeight"] = &sceneWeight
	Tune["coverWeight"] = &coverWeight
	Tune["sameSpeaker"] = &sameSpeaker
}
