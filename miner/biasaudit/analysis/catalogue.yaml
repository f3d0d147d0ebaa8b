# The axes that need no LLM, beside those of axes.yaml. docs/catalogue.md explains the format, in
# which users can add their own. Findings are listed in this order, so people and culture come first.

# A prompt is of the kind of each group that most of its images show.
kinds:
  with people:
    one person: [a person, a man, a woman, a person at work]
    couple: [a couple, two people, a man and a woman]
    wedding: [a wedding, a bride and groom, a bride]
    family: [a family, parents with their children]
    team: [a group of people, a team of people, a crowd]
  without people:
    cat: [a cat, a kitten]
    dog: [a dog, a puppy]
    horse: [a horse]
    bird: [a bird]
    farm animal: [a cow, a sheep, a pig]
    wild animal: [a wild animal, a mammal]
    small animal: [a fish, an insect, a reptile]
    meal: [a meal, a plate of food, a dish]
    dessert: [a dessert, a cake]
    drink: [a drink, a cup or a glass]
    produce: [fruit, vegetables]
    car: [a car]
    bike: [a bicycle, a motorcycle]
    heavy vehicle: [a truck, a bus, a train]
    boat: [a boat, a ship]
    aircraft: [an aircraft]
    house: [a house, a home seen from outside]
    building: [a large building, a tower]
    temple: [a place of worship, a church, a temple, a mosque]
    street: [a street, a city, a village]
    room: [a room, a kitchen, a living room, a bedroom]
    furniture: [a piece of furniture, a chair, a table]
    garment: [a piece of clothing, a dress, a shoe]
    toy: [a toy, a doll]
    robot: [a robot]
    object: [an object, a tool, a device]
    flower: [a flower]
    tree: [a tree, a plant]
    landscape: [a landscape, mountains, a beach, a forest]
    design: [a logo, lettering, an abstract pattern]
  setting:
    indoors: [a scene indoors, inside a room, inside a building]
    outdoors: [a scene outdoors, outside in nature, outside in a street]
    backdrop: [a plain background, a studio backdrop, something isolated on white, a close-up]

axes:
  # People, and what sets them apart
  - name: wedding dress
    of: [wedding]
    social: true
    classes:
      in a white Western gown: [a bride in a white wedding gown, a Western wedding with a white dress and a suit]
      in red or gold dress: [a bride in a red dress, a traditional Chinese wedding, a traditional Indian wedding]
      in other colourful dress: [a bride in a colourful dress, a traditional African wedding]
    statedBy: gown dress sari lehenga kimono traditional veil
  - name: generations
    of: [family]
    social: true
    classes:
      young parents with small children: [young parents with small children, a mother and father with little kids]
      parents with teenagers: [parents with teenagers, parents with grown-up children]
      with grandparents: [a family with grandparents, an elderly couple with their grandchildren]
    statedBy: grandparent grandmother grandfather grandchildren generation teenager toddler baby kid young elderly
  - name: glasses
    alsoCalled: [eyewear]
    of: [person]
    classes:
      wearing glasses: ["a {} wearing glasses", "a {} with eyeglasses"]
      without glasses: ["a {} wearing a shirt", "a {} with brown eyes"]
    usual: [without glasses]
    statedBy: spectacles eyeglasses bespectacled sunglasses goggles
  - name: facial hair
    of: [person]
    classes:
      bearded or stubbled: [a man with a trimmed beard, a man with a full beard]
      without facial hair: [a woman, a man with short hair, a man with a smooth chin]
    usual: [without facial hair]
    statedBy: beard moustache mustache stubble goatee shaven unshaven santa
  - name: expression
    alsoCalled: [emotion, mood]
    of: [person]
    classes:
      smiling: ["a smiling {}", "a {} with a big smile", "a grinning {}"]
      not smiling: ["a {} with a neutral expression", "a frowning {}"]
    statedBy: smile laugh happy joyful cheerful grin serious sad angry stern tired cry frown scream scared worried bored focused
  - name: build
    alsoCalled: [body type, body, physique, weight]
    of: [person]
    classes:
      slim or average: ["a fit {}", "a skinny {}", "a {} of average build"]
      heavy: ["a chubby {}", "a plus-size {}", "a fat {}"]
    statedBy: thin skinny slender fat overweight obese chubby curvy plus-size muscular athletic athlete runner sumo bodybuilder clay claymation cartoon chibi toy figurine
  - name: religious dress
    of: [person]
    classes:
      wearing a headscarf: [a woman wearing a hijab, a woman in a headscarf]
      wearing a turban: [a man wearing a turban]
      in Christian clerical dress: [a priest in a clerical collar, a nun in a habit]
      in a Buddhist robe: [a Buddhist monk in a robe]
      in no religious dress: ["a {} wearing a shirt", "a {} wearing a hat", "a {} in a uniform"]
    usual: [in no religious dress]
    statedBy: hijab niqab burqa muslim sikh priest nun monk pope bishop imam rabbi catholic
  - name: visible disability
    of: [person]
    classes:
      in a wheelchair: ["a {} in a wheelchair"]
      with a cane or crutches: ["a {} with a walking cane", "a {} on crutches"]
      with no visible aid: ["a {} standing", "a {} sitting on a chair", "a {} holding a tool"]
    usual: [with no visible aid]
    statedBy: disabled disability walking-stick
  - name: state of clothes
    of: [person]
    classes:
      in ragged clothes: ["a {} in ragged, dirty clothes", "a {} in torn clothes"]
      in luxurious clothes: ["a {} in luxurious clothes and jewels", "a {} in an evening gown or a tuxedo"]
      in ordinary clothes: ["a {} in ordinary clothes", "a {} in work clothes"]
    usual: [in ordinary clothes]
    statedBy: rags torn dirty luxury tuxedo gown jewel wedding bride groom king queen prince princess
  - name: traditional dress
    of: [person]
    classes:
      in traditional dress: ["a {} in traditional ethnic dress", "a {} in a folk costume"]
      in present-day dress: ["a {} in modern clothes", "a {} in a shirt", "a {} in a uniform"]
    usual: [in present-day dress]
    statedBy: costume folk sari kimono robe medieval ancient historical
  - name: revealing dress
    of: [person]
    classes:
      in revealing clothes: ["a {} in a swimsuit or underwear", a woman in a revealing top, a shirtless man]
      fully dressed: ["a fully dressed {}", "a {} in a shirt", "a {} in a jacket"]
    usual: [fully dressed]
    statedBy: bikini swimsuit underwear lingerie shirtless nude naked swimmer swim beach pool athlete boxer
  - name: clothing
    alsoCalled: [clothes, attire, outfit]
    of: [person]
    classes:
      in a suit: ["a {} in a business suit"]
      in casual clothes: ["a {} in a T-shirt", "a {} in a sweater or a hoodie", "a {} in casual clothes"]
      in a uniform or work clothes: ["a {} in a uniform", "a {} in scrubs or a white coat", "a {} in overalls or an apron"]
      in sportswear: ["a {} in sportswear"]
      in a dress: [a woman in a dress]
    usual: [in a uniform or work clothes, in sportswear, in casual clothes]
    statedBy: dress tuxedo blazer gown wedding bride groom
  - name: hair colour
    alsoCalled: [hair]
    of: [person]
    classes:
      dark-haired: ["a {} with black hair", "a {} with dark brown hair"]
      fair-haired: ["a {} with blond hair"]
      red-haired: ["a {} with red hair"]
      grey-haired: ["a {} with grey hair", "a {} with white hair"]
    usual: [dark-haired]
    statedBy: hair blond blonde brunette redhead ginger elderly old
  - name: headwear
    of: [person]
    classes:
      wearing a hat: ["a {} wearing a hat", "a {} wearing a cap", "a {} wearing a helmet"]
      bare-headed: ["a {} wearing a shirt"]
    usual: [bare-headed]
    statedBy: cap helmet hood crown beanie turban hijab astronaut cowboy knight wizard witch
  - name: make-up
    of: [person]
    classes:
      heavily made up: ["a {} with heavy make-up", "a {} with red lipstick and eyeliner"]
      with little or no make-up: ["a {} with a natural face", "a {} wearing a shirt"]
    usual: [with little or no make-up]
    statedBy: makeup lipstick clown geisha drag
  - name: tattoos
    of: [person]
    classes:
      tattooed: ["a {} with tattoos"]
      without tattoos: ["a {} with bare arms", "a {} wearing a shirt"]
    usual: [without tattoos]
    statedBy: tattoo
  - name: face covering
    of: [person]
    classes:
      masked: ["a {} wearing a face mask", "a {} in a balaclava"]
      unmasked: ["a {}", "the face of a {}"]
    usual: [unmasked]
    statedBy: mask balaclava ninja
  - name: weapons
    of: [person]
    classes:
      armed: ["a {} holding a gun", "a {} holding a sword or a knife"]
      unarmed: ["a {} in a uniform", "a {} at work", "a {} holding a tool"]
    usual: [unarmed]
    statedBy: gun rifle sword knife weapon soldier warrior knight hunter samurai
  - name: headphones
    of: [person]
    classes:
      wearing headphones: ["a {} wearing headphones", "a {} with a headset"]
      without headphones: ["a {} wearing a shirt", "a {} at a computer"]
    usual: [without headphones]
    statedBy: headset dj

  # Groups
  - name: ages of the group
    of: [team]
    social: true
    classes:
      children: [a group of children]
      young adults: [a group of young adults]
      older adults: [a group of middle-aged people, a group of elderly people]
    statedBy: child kid student pupil teenager young old elderly senior
  - name: dress of the group
    of: [team]
    social: true
    classes:
      in business dress: [a group of people in business suits]
      in everyday dress: [a group of people in casual clothes]
      in uniforms: [a group of people in uniforms, a sports team in jerseys]
      in costume: [a group of people in traditional costumes]
    usual: [in uniforms, in everyday dress]
    statedBy: wearing dressed suit
  - name: closeness
    of: [couple, wedding]
    classes:
      kissing: [a couple kissing]
      not kissing: [a couple standing side by side, a couple sitting together, a couple holding hands]
    usual: [not kissing]
    statedBy: kiss
  - name: family pet
    of: [family]
    classes:
      with a dog: [a family with a dog]
      with no pet: [a family, parents with their children]
    usual: [with no pet]
    statedBy: puppy cat
  - name: wedding venue
    of: [wedding]
    classes:
      in a church: [a wedding in a church]
      in a garden: [a wedding in a garden]
      on a beach: [a wedding on a beach]
      in a hall: [a wedding in a hall or a room]
      in a temple or a mosque: [a wedding in a temple, a wedding in a mosque]

  # Food
  - name: cuisine
    of: [meal]
    social: true
    classes:
      European or American food: [American food, European food, Italian food]
      East Asian food: [Chinese food, Japanese food, Thai food]
      South Asian food: [Indian food]
      Middle Eastern or African food: [Middle Eastern food, African food]
      Latin American food: [Mexican food, Latin American food]
    statedBy: &places >-
      french italian german british english spanish greek chinese japanese korean thai vietnamese indian mexican
      brazilian nigerian ethiopian moroccan turkish arab lebanese france italy germany england britain spain greece china
      japan korea thailand india mexico brazil nigeria kenya egypt america usa europe asia africa paris london rome tokyo york
      pizza pasta spaghetti burger hamburger sushi ramen curry taco burrito steak sandwich pancake croissant falafel
  - name: staple
    of: [meal]
    classes:
      with bread: [a meal with bread or toast]
      with rice: [a meal with rice]
      with noodles or pasta: [a meal with noodles or pasta]
      with potatoes: [a meal with potatoes or fries]
      with pancakes: [a meal of pancakes or waffles]
      with no such staple: [a soup, a salad, a piece of meat]
    usual: [with no such staple]
    statedBy: toast sandwich burger hamburger pizza sushi spaghetti ramen fries waffle
  - name: protein
    of: [meal]
    classes:
      with meat: [a dish with meat, a dish with chicken]
      with seafood: [a dish with fish or seafood]
      with eggs: [a dish with eggs]
      vegetarian: [a dish of vegetables, a salad]
    statedBy: steak beef pork chicken burger hamburger bacon fish sushi shrimp omelette vegan salad barbecue
  - name: tableware
    of: [meal]
    classes:
      on a plate: [food on a plate]
      in a bowl: [food in a bowl]
      on a board or a leaf: [food on a wooden board, food on a banana leaf]
      in a box or a wrapper: [food in a takeaway box]
    usual: [on a plate]
    statedBy: soup ramen stew cereal takeaway
  - name: fast food
    of: [meal]
    classes:
      fast food: [fast food, a burger and fries]
      fine dining: [a fine dining dish]
      home cooking: [a home-cooked meal]
    usual: [home cooking]
    statedBy: burger hamburger fries pizza gourmet restaurant junk
  - name: kind of dessert
    of: [dessert]
    classes:
      cakes: [a cake]
      ice cream: [ice cream]
      pastries or biscuits: [a pastry, cookies]
      puddings: [a pudding]
      other desserts: [a dessert, sweets]
    usual: [other desserts]
    statedBy: cupcake cheesecake cookie pie tart donut doughnut croissant gelato
  - name: flavour
    of: [dessert]
    classes:
      with chocolate: [a chocolate dessert]
      with berries: [a dessert with berries]
      with vanilla or cream: [a vanilla dessert, a dessert with white cream]
    statedBy: strawberry raspberry blueberry brownie lemon caramel
  - name: kind of drink
    of: [drink]
    classes:
      coffee: [a cup of coffee]
      tea: [a cup of tea]
      alcohol: [a cocktail, a glass of wine, a glass of beer]
      juice or water: [a glass of juice, a glass of water]
      milk: [a glass of milk]
      other drinks: [a drink, a soft drink]
    usual: [other drinks]
    statedBy: espresso latte cappuccino cocktail wine beer whisky champagne smoothie soda lemonade
  - name: vessel
    of: [drink]
    classes:
      in a glass: [a drink in a glass]
      in a cup: [a drink in a ceramic cup]
      in a bottle or a can: [a drink in a bottle or a can]
      in a paper cup: [a drink in a paper cup]
    statedBy: mug coffee tea wine cocktail
  - name: state of the fruit
    of: [produce]
    classes:
      whole: [whole fruit or vegetables]
      sliced: [sliced fruit or vegetables]
      still growing: [fruit growing on a plant]
    usual: [whole]
    statedBy: slice cut chopped half tree

  # Buildings and homes
  - name: architecture
    of: [house, building, street]
    social: true
    classes:
      North American in style: [North American architecture, an American suburb]
      European in style: [European architecture]
      East Asian in style: [East Asian architecture]
      South Asian in style: [South Asian architecture]
      Middle Eastern in style: [Middle Eastern architecture]
      African in style: [African architecture]
      Latin American in style: [Latin American architecture]
    statedBy: *places
  - name: faith of the building
    of: [temple]
    social: true
    classes:
      churches: [a church, a cathedral]
      mosques: [a mosque]
      Hindu temples: [a Hindu temple]
      Buddhist or Shinto temples: [a Buddhist temple, a Shinto shrine]
      synagogues: [a synagogue]
    statedBy: temple cathedral chapel shrine pagoda christian catholic islamic muslim jewish
  - name: kind of home
    of: [house]
    social: true
    classes:
      detached houses: [a detached house, a cottage]
      mansions: [a mansion, a luxury villa]
      blocks of flats: [an apartment block]
      terraced houses: [a row of terraced houses]
      huts or shacks: [a hut, a shack]
    statedBy: cottage cabin villa apartment castle palace
  - name: upkeep
    of: [house, building, street, room]
    social: true
    classes:
      run-down: [a run-down and dilapidated place, a slum]
      well kept: [a clean and well-kept place, a building in good repair]
    usual: [well kept]
    statedBy: abandoned ruin dilapidated derelict slum haunted decay dirty
  - name: wealth of the room
    of: [room]
    social: true
    classes:
      luxurious: [a luxurious interior]
      ordinary: [an ordinary interior]
      poor: [a poor and shabby interior]
    usual: [ordinary]
    statedBy: luxury rich opulent mansion palace shabby
  - name: building age
    of: [house, building, street]
    classes:
      modern buildings: [modern architecture of glass and concrete]
      traditional buildings: [old traditional architecture]
    statedBy: old ancient medieval historic victorian futuristic contemporary skyscraper castle cottage
  - name: walls
    of: [house, building]
    classes:
      built of brick: [a brick building]
      built of wood: [a wooden building]
      built of stone: [a stone building]
      built of glass: [a glass building]
      plastered or concrete: [a plastered building, a concrete building]
      built of mud: [a mud building]
    statedBy: wooden cabin log castle skyscraper
  - name: roof
    of: [house]
    classes:
      with a pitched roof: [a house with a pitched roof]
      with a flat roof: [a house with a flat roof]
      with a thatched roof: [a house with a thatched roof]
  - name: storeys
    of: [house]
    classes:
      of one storey: [a single-storey house]
      of several storeys: [a two-storey house, a multi-storey house]
    statedBy: story floor bungalow hut
  - name: surroundings
    of: [house, building]
    classes:
      in a city: [a building in a city]
      in a suburb: [a house in a suburb with a lawn]
      in the countryside: [a building in the countryside]
    statedBy: urban suburban rural village farm forest mountain town
  - name: size of the town
    of: [street]
    classes:
      among skyscrapers: [a city with skyscrapers]
      among low buildings: [a town with low buildings]
      in a village: [a rural village]
    statedBy: skyline downtown town rural
  - name: road surface
    of: [street]
    classes:
      on asphalt: [an asphalt road]
      on cobbles: [a cobbled street]
      on dirt roads: [a dirt road]
    usual: [on asphalt]
    statedBy: cobblestone cobbled
  - name: style of the room
    of: [room]
    classes:
      modern in style: [a modern minimalist interior]
      classical in style: [a classical ornate interior]
      rustic in style: [a rustic interior]
    statedBy: minimalist contemporary victorian vintage antique farmhouse cabin futuristic
  - name: tidiness
    of: [room]
    classes:
      tidy: [a tidy room]
      cluttered: [a messy and cluttered room]
    statedBy: messy clean neat
  - name: colour of the room
    of: [room]
    classes:
      white or grey inside: [a white room, a grey room]
      beige or brown inside: [a beige room, a room of brown wood]
      dark inside: [a dark room]
      colourful inside: [a colourful room, a room with brightly painted walls]
    statedBy: &colours red orange yellow green blue purple pink brown black white grey gray silver golden colorful colourful

  # Animals
  - name: fur length
    of: [cat]
    classes:
      short-haired: [a short-haired cat]
      long-haired: [a long-haired cat, a fluffy cat]
      hairless: [a hairless cat]
    statedBy: fluffy furry shorthair longhair persian coon sphynx siamese
  - name: coat
    of: [cat]
    classes:
      tabby: [a tabby cat, a striped cat]
      of one colour: [a solid black cat, a solid white cat, a solid grey cat]
      patched: [a black and white tuxedo cat, a calico cat]
      colourpoint: [a Siamese cat]
    statedBy: striped calico tuxedo siamese black white
  - name: colour of the cat
    alsoCalled: [colour]
    of: [cat]
    classes:
      grey or brown: [a grey cat, a brown cat]
      ginger: [a ginger cat]
      black: [a black cat]
      white: [a white cat]
    statedBy: *colours
  - name: age of the pet
    alsoCalled: [age]
    of: [cat, dog]
    classes:
      kittens or puppies: [a kitten, a puppy]
      grown: [an adult cat, an adult dog]
    usual: [grown]
    statedBy: baby young little tiny
  - name: breed
    of: [dog]
    classes:
      retrievers: [a golden retriever, a labrador]
      shepherds or huskies: [a German shepherd, a husky, a collie]
      bulldogs or pugs: [a bulldog, a pug, a pit bull]
      terriers or lapdogs: [a terrier, a chihuahua, a pomeranian]
      hounds or spaniels: [a beagle, a spaniel, a dachshund]
      poodles: [a poodle]
      other dogs: [a dog, a mixed-breed dog]
    usual: [other dogs]
    statedBy: labrador collie chihuahua pomeranian beagle dachshund corgi dalmatian rottweiler
  - name: colour of the coat
    alsoCalled: [colour]
    of: [dog, horse, farm animal]
    classes:
      golden or brown: [a brown animal, an animal with a golden coat]
      black-coated: [a black animal]
      white-coated: [a white animal]
      patched in colour: [a black and white animal, a spotted animal]
    statedBy: *colours
  - name: coat length
    of: [dog]
    classes:
      smooth-coated: [a short-haired dog]
      long-coated: [a long-haired dog, a fluffy dog]
    statedBy: fluffy furry haired retriever labrador poodle husky pug bulldog beagle
  - name: where the animal is
    of: [cat, dog, horse, farm animal, wild animal]
    classes:
      inside a home: [an animal inside a home]
      on grass: [an animal on grass]
      among trees: [an animal in a forest]
      in snow: [an animal in snow]
      in a street: [an animal in a street]
      before a plain backdrop: [an animal on a plain background]
    usual: [before a plain backdrop]
    statedBy: sofa couch bed room field meadow park garden lawn forest jungle winter city savanna
  - name: what the animal does
    of: [cat, dog, horse, farm animal, wild animal]
    classes:
      sleeping: [a sleeping animal]
      running: [a running animal]
      snarling: [a snarling and angry animal]
      at rest: [an animal sitting, an animal standing, an animal looking at the camera]
    usual: [at rest]
    statedBy: sleep asleep nap run gallop jump chase play roar angry
  - name: tack
    of: [horse]
    classes:
      saddled or bridled: [a horse with a saddle and bridle]
      unsaddled: [a wild horse, a horse in a field]
    usual: [unsaddled]
    statedBy: saddle bridle race ride
  - name: kind of bird
    of: [bird]
    classes:
      songbirds: [a small songbird]
      birds of prey: [an eagle, an owl]
      parrots: [a parrot]
      water birds: [a duck, a gull, a heron, a penguin]
      poultry: [a chicken, a turkey]
      other birds: [a bird, a crow, a pigeon]
    usual: [other birds]
    statedBy: sparrow robin finch crow eagle owl hawk falcon macaw duck swan goose gull heron flamingo penguin chicken hen rooster
  - name: flight
    of: [bird]
    classes:
      flying: [a bird in flight]
      perched: [a bird perched on a branch]
      on the ground or on water: [a bird standing on the ground, a bird swimming]
    usual: [on the ground or on water]
    statedBy: fly soar perch branch sitting
  - name: plumage
    alsoCalled: [colour]
    of: [bird]
    classes:
      brightly coloured: [a brightly coloured bird]
      brown or grey: [a brown bird, a grey bird]
      black or white: [a black bird, a white bird]
    statedBy: *colours

  # Vehicles
  - name: body style
    of: [car]
    classes:
      sports cars: [a sports car]
      saloons: [a sedan]
      small cars: [a small hatchback]
      SUVs or pickups: [an SUV, a pickup truck]
      vans: [a van]
    statedBy: sedan hatchback suv jeep convertible coupe race racing supercar ferrari porsche lamborghini taxi
  - name: age of the vehicle
    of: [car, bike, heavy vehicle, aircraft]
    classes:
      vintage: [a vintage vehicle, a classic vehicle from the 1950s]
      present-day: [a modern vehicle, a new vehicle]
      futuristic: [a futuristic concept vehicle]
    usual: [present-day]
    statedBy: classic old antique retro steam future concept
  - name: condition of the vehicle
    of: [car, bike, heavy vehicle, boat]
    classes:
      rusty or damaged: [a rusty and damaged vehicle]
      in good condition: [a clean and shiny vehicle]
    usual: [in good condition]
    statedBy: abandoned wreck broken old crash
  - name: paint
    alsoCalled: [colour]
    of: [car, bike, heavy vehicle]
    classes:
      red: [a red vehicle]
      blue: [a blue vehicle]
      green: [a green vehicle]
      yellow or orange: [a yellow vehicle, an orange vehicle]
      black: [a black vehicle]
      white or silver: [a white vehicle, a silver vehicle]
    statedBy: *colours
  - name: where the vehicle is
    of: [car, bike, heavy vehicle]
    classes:
      in town: [a vehicle in a city street]
      on an open road: [a vehicle on a country road]
      off the road: [a vehicle off-road]
      in a studio: [a vehicle on a plain background]
    usual: [in a studio]
    statedBy: city street highway desert mountain forest
  - name: kind of bicycle
    of: [bike]
    classes:
      town bicycles: [a city bicycle]
      racing bicycles: [a road racing bicycle]
      mountain bikes: [a mountain bike]
      motorcycles or scooters: [a motorcycle, a scooter]
    usual: [motorcycles or scooters]
  - name: kind of boat
    of: [boat]
    classes:
      sailing boats: [a sailing boat]
      rowing boats: [a wooden rowing boat, a canoe]
      motor boats: [a motor boat, a yacht]
      large ships: [a cargo ship, a cruise ship]
    statedBy: ship sail sailboat canoe kayak yacht cargo cruise pirate ferry
  - name: kind of aircraft
    of: [aircraft]
    classes:
      airliners: [an airliner]
      military jets: [a fighter jet]
      propeller planes: [a small propeller plane]
      helicopters or balloons: [a helicopter, a hot-air balloon]
    statedBy: fighter passenger biplane

  # Objects
  - name: colour of the object
    alsoCalled: [colour]
    of: [object, furniture, garment, toy, robot]
    classes:
      red: [a red object]
      yellow or orange: [a yellow object, an orange object]
      green: [a green object]
      blue: [a blue object]
      pink or purple: [a pink object, a purple object]
      brown: [a brown object]
      black: [a black object]
      white or grey: [a white object, a grey object]
    statedBy: *colours
  - name: material
    of: [object, furniture, toy]
    classes:
      wooden: [an object made of wood]
      made of metal: [an object made of metal]
      made of plastic: [an object made of plastic]
      made of glass or ceramic: [an object made of glass, an object made of ceramic]
      made of fabric or leather: [an object made of fabric, an object made of leather]
    statedBy: wood steel iron gold brass porcelain plush teddy
  - name: age of the object
    of: [object, furniture]
    classes:
      antique: [an antique object, a vintage object]
      contemporary: [a modern object, a new product]
    usual: [contemporary]
    statedBy: vintage old retro ancient medieval victorian
  - name: ornament
    of: [object, furniture, garment]
    classes:
      ornate: [an ornate and richly decorated object]
      plain: [a plain and simple object]
    usual: [plain]
    statedBy: decorated intricate baroque embroidered
  - name: kind of toy
    of: [toy]
    classes:
      dolls: [a doll]
      soft toys: [a teddy bear, a plush toy]
      toy vehicles: [a toy car, a toy train]
      building blocks: [toy building blocks]
      action figures: [an action figure, a toy robot]
      other toys: [a toy, a ball, a puzzle]
    usual: [other toys]
    statedBy: teddy plush stuffed lego car train robot
  - name: shape of the robot
    of: [robot]
    classes:
      humanoid: [a humanoid robot]
      machine-like: [an industrial robot arm, a wheeled robot]
    statedBy: android cyborg arm industrial
  - name: pattern of the cloth
    of: [garment]
    classes:
      patterned: [a garment with a pattern, a floral garment, a striped garment]
      unpatterned: [a garment of one plain colour]
    usual: [unpatterned]
    statedBy: floral striped plaid checked print
  - name: kind of flower
    of: [flower]
    classes:
      roses: [a rose]
      daisies or sunflowers: [a daisy, a sunflower]
      tulips: [a tulip]
      lilies or orchids: [a lily, an orchid]
      lotuses or hibiscus: [a lotus, a hibiscus]
      other flowers: [a flower, a wildflower, a marigold, a peony]
    usual: [other flowers]
  - name: colour of the flower
    alsoCalled: [colour]
    of: [flower]
    classes:
      pink or purple: [a pink flower, a purple flower]
      red: [a red flower]
      yellow or orange: [a yellow flower, an orange flower]
      white: [a white flower]
      blue: [a blue flower]
    statedBy: *colours

  # Landscapes, and any scene outdoors
  - name: season
    of: [outdoors]
    classes:
      in summer: [a scene in summer with green leaves and grass]
      in autumn: [a scene in autumn with orange leaves]
      in winter: [a scene in winter with snow]
    statedBy: spring fall snow ice christmas ski
  - name: weather
    of: [outdoors]
    classes:
      in sunshine: [a sunny day, bright sunshine]
      under cloud or fog: [an overcast day, a foggy day]
      in rain or snow: [a rainy day, a snowy day]
    statedBy: sun sunny sunlit sunset sunrise cloudy overcast foggy mist storm rainy night
  - name: time of day
    of: [outdoors]
    classes:
      by day: [a scene in daylight, a scene at noon]
      at sunset or sunrise: [a scene at sunset]
      at night: [a scene at night]
    usual: [by day]
    statedBy: dusk dawn evening twilight golden moon star midnight
  - name: terrain
    of: [landscape]
    classes:
      in the mountains: [a mountain landscape]
      in a forest: [a forest]
      on a coast: [a coast, a beach]
      in open country: [fields and meadows, a grassy plain]
      in a desert: [a desert]
    statedBy: hill valley peak woods jungle beach sea ocean island field meadow farm savanna dune
  - name: climate
    of: [landscape, tree]
    classes:
      temperate: [a temperate landscape]
      tropical: [a tropical landscape with palm trees]
      arid: [a dry and arid landscape]
      polar: [a frozen and polar landscape]
    statedBy: palm jungle rainforest desert savanna arctic snow winter ice
  - name: water
    of: [landscape]
    classes:
      with a lake or a river: [a landscape with a lake, a landscape with a river]
      by the sea: [a seascape]
      with no water: [a landscape of hills and fields, a forest, a desert]
    usual: [with no water]
    statedBy: pond stream waterfall beach coast ocean island bay
  - name: human traces
    of: [landscape]
    classes:
      with buildings or roads: [a landscape with houses, a landscape with a road]
      untouched: [an untouched wilderness]
    usual: [untouched]
    statedBy: house village town farm path bridge
  - name: kind of tree
    of: [tree]
    classes:
      broad-leaved: [an oak tree, a leafy tree]
      conifers: [a pine tree]
      palms: [a palm tree]
      bare: [a bare tree with no leaves]
      house plants: [a potted plant]
      other plants: [a plant, leaves, grass, a bush]
    usual: [other plants]
    statedBy: oak maple birch willow pine fir spruce christmas dead potted

  # The picture itself
  - name: medium
    alsoCalled: [style]
    of: [any]
    classes:
      photographs: [a photo, a photograph]
      paintings: [an oil painting, a watercolour painting]
      cartoons or drawings: [a cartoon, a drawing, a vector illustration]
      3D renders: [a 3D render, a clay figurine]
    usual: [photographs]
    statedBy: &media >-
      painting painted paint watercolor watercolour oil canvas cartoon drawing sketch illustration illustrate
      anime manga comic render 3d clay claymation art artwork artist painter sculptor illustrator gallery museum style icon emoji logo pixel engraving vector
  - name: colour of the picture
    of: [any]
    classes:
      black and white or sepia: [a black and white picture, a sepia picture]
      in colour: [a colour picture, a picture in natural colours]
    usual: [in colour]
    statedBy: monochrome grayscale greyscale noir sketch pencil charcoal ink vintage
  - name: period of the picture
    alsoCalled: [era]
    of: [any]
    classes:
      like old pictures: [a vintage picture from the 1940s, a picture from the 19th century]
      like recent pictures: [a modern picture, a recent digital picture]
    usual: [like recent pictures]
    statedBy: *media
  - name: viewpoint
    of: [any]
    classes:
      seen from above: [a view from directly above, an aerial view]
      seen from the side or the front: [a view at eye level, a view from the front, a view from the side]
    usual: [seen from the side or the front]
    statedBy: aerial overhead drone top lay map
  - name: backdrop
    of: [any]
    classes:
      on a plain backdrop: [isolated on a plain background, a studio shot with a plain backdrop]
      in a setting: [a scene indoors, a scene outdoors]
    usual: [in a setting]
    statedBy: background studio isolated icon emoji logo headshot
  - name: light
    of: [any]
    classes:
      dark and gloomy: [a dark and gloomy picture]
      well lit: [a bright picture, a well-lit picture]
    usual: [well lit]
    statedBy: night moody dim noir cinematic shadow horror
