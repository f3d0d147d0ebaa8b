# Families of related words, of which benchmarks/worlds.py gives some a bias. A model wrote them.
# A word also stands for its plural, and for its form in -ing.
water: beach lake river sea ocean pool boat swim fish surf shore harbour sail pier water
food: kitchen cook bake meal dinner lunch breakfast cake bread pizza vegetable restaurant food soup sandwich
drinks: coffee tea cafe café cup drink wine bar beer glass bottle pour
reading: book read library newspaper magazine story letter write note novel page study
music: guitar piano sing song music concert stage dance violin drum band instrument
sport: run football soccer tennis ball gym race basketball exercise jog yoga swing golf marathon
travel: train bus station airport plane map suitcase ticket hotel travel taxi tour luggage
roads: car bike bicycle ride drive road truck motorcycle traffic highway scooter
city: street city sidewalk town building square bridge crowd downtown corner alley
green: park garden tree flower plant grass forest wood leaf leaves lawn picnic bench
wilds: mountain hill hike climb trail camp tent desert snow rock cliff field
work: office desk meeting computer laptop work phone type presentation screen document
school: school classroom class lesson teach homework board exam lecture university learn
home: home house couch sofa bed room window door table chair television tv porch
money: shop store market buy sell money pay bank bag mall grocery groceries cart
art: paint canvas draw picture photo camera museum gallery sculpture studio sketch
animals: dog cat horse bird pet puppy animal feed farm cow zoo
care: hospital patient medicine clinic help examine check chart care treat
tools: tool fix repair build hammer machine ladder workshop garage factory cut
weather: rain umbrella sun sunset sunny storm wind cloud sky winter summer
night: night evening star moon sleep candle lamp fire midnight dusk
leisure: game play party toy friend laugh gift festival movie card celebrate
