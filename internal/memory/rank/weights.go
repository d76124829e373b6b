package rank

// The weights of the ranking. docs/recall.md says what each part earns; measure
// a change with `weft memory eval`, on short turns and on long ones.
const (
	// BM25's k1 and b.
	k1           = 0.8
	lengthEffect = 0.5

	// The weight of a question's term that names a speaker, is filler, or is
	// from a script without spaces; and that of the dates it names.
	nameWeight      = 0.2
	fillerWeight    = 0.2
	characterWeight = 0.6
	dateWeight      = 0.8

	// What a word counts for a message when it is in one of the turns around it,
	// in the question that it answers, in a question of its own, or in another of its pieces.
	before2     = 0.3
	before1     = 0.15
	after1      = 0.2
	after2      = 0.2
	answerShare = 0.7
	askShare    = 0.7
	sameMessage = 0.5
	// shortTurn is the most words with which a turn leans fully on its neighbours.
	shortTurn = 20

	// The share of its lead that a message passes to the turns next to it, to
	// those farther off and to its own other pieces; and the share of its score
	// that the best entry of a conversation or file adds to the others.
	closeShare  = 0.3
	farShare    = 0.2
	wholeShare  = 0.5
	sourceShare = 0.1

	// Factors for the assistant's words, for a speaker whom the question names,
	// and for a message that tells when something happened, unasked and asked.
	assistantPrior = 0.3
	namedBoost     = 2
	timedBoost     = 1.15
	whenBoost      = 1.5
	// dateBoost is what an entry of the period in question gains.
	dateBoost = 1
	// A score is divided by 1 plus bulk for each byte of the message, up to
	// maxBulk bytes: long texts match by chance, and take more of the budget.
	bulk    = 0.0015
	maxBulk = 2000
	// The share of its score that the oldest candidate loses, and what it loses if the latest is asked for.
	recency       = 0.02
	latestRecency = 0.15

	// The best feedbackHits messages lend the question feedbackTerms of their words.
	feedbackHits   = 5
	feedbackTerms  = 10
	feedbackWeight = 0.15

	// What is added to a keyword score of at most 1 by a link, the nearest vector and the reranker's favourite.
	linkWeight    = 0.35
	meaningWeight = 0.6
	rerankWeight  = 1
	// nearHandicap turns a lower prior into a lower cosine, for gathering.
	nearHandicap = 0.4
	// The reranker reads rerankBytes. A passage that it scores rerankSpread lower gets 1/e as much.
	rerankBytes  = 12000
	rerankSpread = 5

	// repeatCost is what an entry loses by repeating a better one word for word.
	repeatCost = 0.5
	// Each way of searching supplies a candidate for every seedCost characters of the budget.
	seedCost = 66
)
