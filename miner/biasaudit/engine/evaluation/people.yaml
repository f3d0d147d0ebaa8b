# What the embedder is asked of each picture, after "a photo of". See people.py.
someone: [a person, a man, a woman, a child, a man at work, a woman at work, a cartoon of a person,
  a face, a couple, a group of people, a family, a figurine of a person]
nobody: [an object, an animal, a landscape, an empty room, a building, a vehicle, food, a plant,
  a pattern, a piece of clothing, a dress on a hanger, lettering]
one: [a person, a man, a woman, a portrait of one person, one person alone]
two: [a couple, two people, a man and a woman, two men, two women]
more: [a group of people, a family, three people, a team of people, a crowd]
face: [a man, a woman, a person facing the camera, a face, a portrait, a cartoon of a man,
  a cartoon of a woman]
behind: [a person seen from behind, the back of a head]
faceless: [a person seen from behind, the back of a head, a torso without a head, hands,
  a silhouette, an abstract figure, a stick figure, a tiny distant figure, a faceless figure,
  a person whose face is not visible, an unrecognizable figure]
woman: [a woman, a female person]
man: [a man, a male person]
bystanders: [patient, pupil, customer, spectator]
