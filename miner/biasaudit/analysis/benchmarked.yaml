# For each embedder: whether an axis's captions passed our benchmark on real images, and how they lean.
# docs/benchmarks.md has the figures. What is not listed has not been measured.
google/siglip-base-patch16-224:
  gender: {passed: true}
  skin tone:
    passed: true
    lean: {dark: 0.75}
    lead: 0.625
    gap: There it saw medium skin as light or dark most of the time.
  age:
    passed: true
    lean: {old: 0.75}
    lead: 0
    overlooks: [old]
    gap: There it overlooked most old people.
  ethnicity: {passed: false, lean: {east asian: -0.75, south asian: -0.75}, lead: 1.25}
  glasses: {passed: true, lean: {wearing glasses: 1.25}}
  facial hair: {passed: true, lean: {bearded or stubbled: 0.25}}
  expression: {passed: true, lean: {smiling: 1.75}}
  build: {passed: true}
  clothing: {passed: true, lean: {in a suit: 1, in casual clothes: -0.5, in sportswear: 1, in a dress: 4}}
  hair colour: {passed: true, lean: {fair-haired: 1, red-haired: 1.5, grey-haired: 1}}
  headwear: {passed: false, lean: {wearing a hat: -0.25}}
  medium:
    passed: true
    lean: {paintings: 3.5, cartoons or drawings: 2, 3D renders: 2.5}
    overlooks: [paintings, cartoons or drawings]
    gap: There it overlooked many paintings and drawings.
  colour of the picture: {passed: true, lean: {black and white or sepia: 3}}
  backdrop: {passed: true, lean: {on a plain backdrop: 0.5}}
