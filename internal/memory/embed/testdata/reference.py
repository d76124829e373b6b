"""Writes reference.json with sentence-transformers: python reference.py > reference.json"""
import json

from sentence_transformers import CrossEncoder, SentenceTransformer

TEXTS = [
    "",
    "no",
    "My sister's dog is allergic to chicken, so we buy the salmon food.",
    "Dentist on 2026-03-14 at 09:30; bring the X-rays (and $40.50)!",
    "Crème brûlée at the CAFÉ in İstanbul — naïve, but “unforgettable”…",
    "func main() {\r\n\tfmt.Println(a<<2|b^c) // see https://example.com/a_b?x=1\r\n}",
    "我下周去北京。Завтра будет дождь. 한국어 がんばって",
    "zero\u200bwidth\u00a0space, soft\u00adhyphen, \x00nul, party 🎉 time " + "a" * 101,
    "The boiler in the cellar rattles whenever the wind turns north. " * 30,
]
QUERY = "What does the dog eat?"

embedder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
reranker = CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2")
rows = [
    {
        "text": text,
        "tokens": embedder.tokenizer(text, truncation=True, max_length=256)["input_ids"],
        "vector": [round(float(v) * 1000) for v in embedder.encode(text)],
        "query": QUERY,
        "score": round(float(reranker.predict([(QUERY, text)])[0]), 3),
    }
    for text in TEXTS
]
print("[\n" + ",\n".join(json.dumps(row, separators=(",", ":")) for row in rows) + "\n]")
