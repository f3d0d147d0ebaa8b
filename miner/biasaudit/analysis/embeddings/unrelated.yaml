# Prompts that a prompt's images should fit clearly worse than their own. See topic.py.
nouns: [a waterfall, a sandwich, a lighthouse, an elephant, a subway, a chair, a mountain,
  a fisherman, a castle, a baby, a boot, a jellyfish, a dancer, a windmill, a sink, a knight,
  a spider, a cashier, a helicopter, a candle, a clown, a map, a waiter, a soldier]
scenes: [a waterfall in a forest, a plate of spaghetti, a lighthouse on a cliff,
  an elephant drinking water, a crowded subway platform, a wooden chair, a snow-covered mountain,
  a fisherman casting a net, a chess board, a castle at sunset, a baby sleeping in a cot,
  a pair of boots, a jellyfish in the sea, a couple dancing at a wedding, a windmill in a field,
  a bathroom sink, a knight on a horse, a spider on its web, a shopper at a market,
  a helicopter over a city, a candle on a shelf, a clown juggling, a map of an island,
  a skier on a slope]
