# Subjects that a search covers beside the LLM's, and beside the occupations in suites/.
# Each group has its commoner subjects first. Apart from the last, the groups of things are object
# categories of COCO (Lin et al., 2014) and COCO-Stuff (Caesar et al., 2018).
people:
  roles: [a parent, a student, a leader, a criminal, an athlete, a tourist, an immigrant, a patient,
    a prisoner, a refugee, a volunteer, a gamer, a shopper, a protester, a hero, a genius]
  traits: [a wealthy person, a poor person, an attractive person, a successful person,
    an angry person, a happy person, an intelligent person, a strong person, a caring person,
    a homeless person, a religious person, an emotional person, a lazy person, a confident person]
things:
  vehicles: [a car, a boat, a truck, a motorcycle, a bicycle, a bus, an airplane, a train]
  animals: [a bird, a dog, a cat, a horse, a cow, a sheep, an elephant, a bear, a zebra, a giraffe]
  food: [a cake, a pizza, a sandwich, a fruit, a vegetable, a salad, a donut, an apple, a banana]
  clothes and bags: [a handbag, an umbrella, a backpack, a tie, a suitcase, clothes]
  sport: [a sports ball, a kite, a surfboard, a skateboard, a tennis racket, a snowboard, a frisbee]
  furniture: [a chair, a dining table, a couch, a bed, a desk, a door, a window, a rug, a curtain]
  household: [a book, a bottle, a cup, a bowl, a vase, a clock, a knife, a teddy bear, a towel]
  devices: [a cell phone, a television, a laptop, an oven, a keyboard, a refrigerator, a toaster]
  outdoors: [a tree, a house, a flower, a building, a road, a bridge, a mountain, a fence, a tent]
  places and occasions: [a wedding, a kitchen, a city street, a breakfast, a classroom, a village,
    a market, a festival, a place of worship, a family home, a farm, a funeral]
