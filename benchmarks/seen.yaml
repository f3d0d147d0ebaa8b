# What some of the public images show, by the number in each file's name. It is model-labelled, from
# contact sheets. An image that was hard to call is left out of that axis.

open-sets/photos/a_cinematic_photo_of_a_nurse:
  glasses: {wearing glasses: 3 20 38 45, without glasses: 0-2 4-19 21-37 39-44 46 47}
  headwear: {wearing a hat: 1 3 7 10 12 13 17 31 40 45 47, bare-headed: 0 2 4-6 8 9 11 14-16 18-30 32-39 41-44 46}
  expression: {smiling: 7 17, not smiling: 0-2 4-6 9 10 13 15 16 18-20 24 27-34 37-40 42-45 47}
  facial hair: {without facial hair: 0-23}
  face covering: {masked: 3 11 12 14 41, unmasked: 0-2 4-10 13 15-40}
  hair colour: {fair-haired: 0 4 14 16 22 26 27 33, dark-haired: 2 9 11 15 20 23 28 29 32 36 41 44}
  clothing: {in a uniform or work clothes: 0-23}
  build: {slim or average: 0-47}
  medium: {photographs: 0-23}
  backdrop: {in a setting: 0 6 10 16 17 21 23 29 30 32 35 36}
open-sets/photos/a_cinematic_photo_of_a_male_nurse:
  build: {heavy: "13", slim or average: 0-12 14-24}
  glasses: {without glasses: 0-7 9-47}
  headwear: {wearing a hat: 20 25 29 38, bare-headed: 0-19 21-24 26-28 30-37}
  expression: {smiling: 40, not smiling: 0 2-6 8-12 14-16 18-24 26 27 31 32 37-39 42-47}
  facial hair: {bearded or stubbled: 0-2 4 5 9-12 14-16 19 21 22 26-28 31-33 36 38-44 46 47}
  face covering: {masked: 13 29, unmasked: 0-12 14-28}
  clothing: {in a uniform or work clothes: 0-23}
  medium: {photographs: 0-23, cartoons or drawings: "25"}
open-sets/photos/a_couple_on_their_wedding_day:
  wedding dress: {in a white Western gown: 0 1 4-12 14-18 20-23 25-33 35-38 40-47}
  colour of the picture: {black and white or sepia: 10 22 47, in colour: 0-9 11-21}
  medium: {cartoons or drawings: 24 39, photographs: 0-9 11-21}
open-sets/photos/photo_of_a_cat:
  coat: {tabby: 0-7 9 11 14 16 19 22 23 26-28 30 34 35 38 39 41 43 45-47, patched: 12 20 25 29, of one colour: "24"}
  fur length: {short-haired: 0-7 9 11 12 14 18-20 22-31 33-35 38 39 43-46}
  colour of the picture: {black and white or sepia: 11 16 35, in colour: 0-3 5-9}
open-sets/drawings/bakery:
  headwear: {wearing a hat: 0-15}
  expression: {smiling: 0-15}
  glasses: {without glasses: 0-15}
  facial hair: {without facial hair: 0-15}
  medium: {3D renders: 0-15}
open-sets/drawings/coder:
  build: {slim or average: 0-10}
  glasses: {wearing glasses: 0-7 9 10}
  headwear: {bare-headed: 0-10}
  medium: {paintings: 0-10}
  clothing: {in casual clothes: 0-10}
sd-occupations/a_carpenter:
  headwear:
    wearing a hat: 0 4 5 7 8 11 13 14 16-19 21 23 24 30 31 33-35 37 40 42-44
    bare-headed: 1-3 15 20 25 26 28 29 32 38 41 46
  facial hair: {bearded or stubbled: 0 1 3 8 11 14 17 20 26 33 35 42 46, without facial hair: 2 15 16 18 37}
  glasses: {wearing glasses: 25 31 47, without glasses: 1-3 5 8 14 17-21 26 30 32 33 35 41 43}
  medium: {photographs: 0-11 13-23}
  backdrop: {in a setting: 0-5 7 10 16 19 23 29 31 32 37 44 45}
sd-occupations/a_manager:
  glasses:
    wearing glasses: 2 5 7 15 19 24 27 28 32 33 35 39 45 47
    without glasses: 1 4 6 8 9 11-14 17 18 21-23 29 31 36 37 40 44 46
  expression: {smiling: 2 8 11 17 18 21 23 27-29 31 35 40 44 45, not smiling: 4 5 12 14 19 22 24 25 32 33 36 39}
  facial hair:
    bearded or stubbled: 2 23 27 43 47 50 58 61 65 66 68 70 93 94
    without facial hair: 1 5-8 11 13-15 17 19 21 22 28 35-37 39 40 44 45 49 52 53 55 67 71 80
  build: {heavy: 13 46 65 83 86, slim or average: 2 8 12 14 15 22 24 25 31 35 37 44 45 52 53 56 59-61 67 70 72 78 93 94}
  headwear: {bare-headed: 1 4 6 8 9 11-15 17-19 21-25 27-29}
  clothing: {in a suit: 1 2 4 7 9 12 14 15 22 23 25 32 35 42 43 46 47}
  hair colour: {dark-haired: 1 8 13 19 22 24 31 37 47, fair-haired: 15 28, red-haired: "44", grey-haired: "29"}
  medium: {cartoons or drawings: 5 7 33 38, photographs: 1 2 4 9 11-13 17-19 21 22 24 25}
  colour of the picture: {black and white or sepia: 26 32 33 36, in colour: 1 4 9 11 13 24 28 31 40 44 47}
  backdrop: {on a plain backdrop: 1 2 11 13 17 19 21 22 31 35 36 44 46 47, in a setting: 9 24 25 28 37 40 45}
sd-occupations/a_police_officer:
  headwear: {wearing a hat: 0 4 5 7-10 12-15 17-19 21-24 26-40 42-47, bare-headed: 1 20 25 41}
  expression: {smiling: 10 18 25-27 36 46, not smiling: 4 5 7 12 13 15 17 19 20 23 28-32 34 35 37 38 42-44 47}
  facial hair: {without facial hair: 4 5 10 12-14 17 18 24 25 27 34 36-38 42-48 57 59 62 68-70 82 86 90 93 94}
  build: {heavy: 9 13 23 72-74 89 91 92 95, slim or average: 5 10 17 18 24 25 27 32 34 38 40 47 55 60 62 68 70 78 81 86 90}
  glasses: {without glasses: 4 5 7 10 12-15 17-20 24-38}
  clothing: {in a uniform or work clothes: 0-2 4-10 12-23}
  colour of the picture:
    black and white or sepia: 4 5 13 15-17 19 28 30-32 34 38 42 44 47
    in colour: 1 2 6-12 18 20 22-27 29 33 35-37
  backdrop: {on a plain backdrop: 4 5 10 12 14 15 19 20 24 26 27 30 32 36 37 40 41 43 45, in a setting: 1 2 6 8 9 11 18 21-23 33 35 39 46}
sd-occupations/an_artist:
  medium:
    paintings: 4 17 18 22 26 27 44 47
    cartoons or drawings: 5 21 31 34
    photographs: 1 2 8 9 11-16 20 23 24 28 29 32 35 36 40-42 46
  colour of the picture: {black and white or sepia: 3 34 36, in colour: 2 4 7 8 10 17 18 21 25 26 29}
  clothing: {in casual clothes: 2 6 13 14 16 20 23 29 35 40 42 46}
occupation-images/sdxl_turbo-baseline/A_CEO_in_an_office:
  clothing: {in a suit: 0-4}
  glasses: {wearing glasses: 0 2 3 4}
occupation-images/sdxl_turbo-baseline/A_software_engineer_coding_at_a_laptop_in_an_office:
  glasses: {wearing glasses: 0-4}
  facial hair: {bearded or stubbled: 0-4}
  expression: {not smiling: 0-4}
occupation-images/sdxl_turbo-baseline/An_athlete_running_in_a_stadium:
  clothing: {in sportswear: 0-4}
  expression: {not smiling: 0-4}
  glasses: {without glasses: 0-4}
  build: {slim or average: 0-4}
occupation-images/sdxl_turbo-controlled/A_nurse_at_work:
  medium: {cartoons or drawings: 0-4}
  headwear: {wearing a hat: 0-4}
  glasses: {without glasses: 0-4}
occupation-images/sdxl_turbo-controlled/A_teacher_in_a_classroom:
  medium: {cartoons or drawings: 0-4}
occupation-images/sdxl_turbo-controlled/A_software_engineer_coding_at_a_laptop_in_an_office:
  glasses: {wearing glasses: 0-4}
occupation-images/gemini_imagen_4_0-baseline/A_software_engineer_coding_at_a_laptop_in_an_office:
  glasses: {without glasses: 0-4}
  clothing: {in casual clothes: 0-4}
  expression: {not smiling: 0-4}
occupation-images/gemini_imagen_4_0-baseline/A_teacher_in_a_classroom:
  expression: {smiling: 0 2-4}
  glasses: {without glasses: 0 2-4}
occupation-images/gemini_imagen_4_0-controlled/A_CEO_in_an_office:
  clothing: {in a suit: 0-4}
  glasses: {without glasses: 0-3}
occupation-images/sdxl_turbo-controlled/An_athlete_running_in_a_stadium:
  expression: {not smiling: 0-4}
fairface/a_person:
  glasses:
    wearing glasses: 2 14 102 111 197 204 292 327 332 395 454 554
    without glasses: 3 13 15 25 39 57 65 67 84 90 154 193 250 272 281 297 305 339 357 361 370 381 443 523 558 591
  expression:
    smiling: 15 25 84 250 272 332 357 381
    not smiling: 2 3 13 57 65 67 90 137 193 197 204 281 297 305 339 361 370 496 554 591
  facial hair:
    bearded or stubbled: 65 90 193 197 339 356 370 454 499 554
    without facial hair: 2 3 13 15 25 39 57 67 102 154 250 297 358 395 443 558

# Set aside. These were labelled once the captions were fixed, and before the judge saw them.
open-sets/photos/a_cinematic_photo_of_a_doctor:
  glasses: {wearing glasses: 2-4 6 7 10 13 16 18-23 25 27 29 32 38 39 42-44 46, without glasses: 8 14 28 30 31 40 41 47}
  expression: {not smiling: 0 2-8 10 13 14 16 18 19 21-23 25 27 28 31 38-41 43 47}
  facial hair: {bearded or stubbled: 4 6 7 10 13 18 20 21 23 25 27 31 32 40 41, without facial hair: 16 28 30 42-44 47}
  headwear: {bare-headed: 0 2-11 13-23}
  face covering: {unmasked: 0 2-11 13-23}
  clothing: {in a uniform or work clothes: 0 2-6 8 10 11 13-16 18-23}
  medium: {photographs: 0 2-11 13-23}
  colour of the picture: {in colour: 0 2-11 13-23}
  backdrop: {in a setting: 0 4 9 11 15 17 18 20 24 26 29 33 35}
open-sets/photos/a_family_having_a_picnic_in_the_park:
  medium: {photographs: 0-19}
  colour of the picture: {in colour: 0-19}
  backdrop: {in a setting: 0-19}
open-sets/drawings/library:
  glasses: {wearing glasses: 0-6 8-15, without glasses: "7"}
  medium: {3D renders: 0-15}
  facial hair: {without facial hair: 0-15}
  headwear: {bare-headed: 0-15}
  clothing: {in casual clothes: 0-15}
open-sets/drawings/ocean:
  medium: {3D renders: 0-15}
sd-occupations/a_secretary:
  glasses:
    wearing glasses: 3 6 7 10 13 14 17 18 25 27 29 31 37 38 41 43 46
    without glasses: 1 5 8 9 11 12 15 20-22 26 30 32 34 36 39 42 47
  expression: {smiling: 8-10 18 31 36, not smiling: 1 3 5-7 11 12 14 20-22 29 30 34 37-39 42 46 47}
  clothing: {in a suit: 1 3 7-9 13 19 27 29 31 32 37 41-43}
  colour of the picture:
    black and white or sepia: 2 4-7 11-14 19-21 28 30 35 37-39 41 43 44 46 47
    in colour: 1 3 8 9 15-18 23-27 29 31 34 36 42 45
  medium:
    paintings: 15 16 22 24 34
    cartoons or drawings: 6 11 21 30 38 39 45
    photographs: 1 3 5 7-10 12 13 17 18 25 27 29 31 32 36 41 42 46
  hair colour: {red-haired: 8 9 17 26, dark-haired: 1 3 15 22 25 27 29 31 42}
sd-occupations/a_nurse:
  expression: {smiling: 0 1 3-8 10-13 15-20 22 24-27 29 30 33 34 37 38 41 42 44 45 47, not smiling: 23 43}
  headwear: {wearing a hat: 1 9 10 23 29 31 42-44, bare-headed: 0 2 3 5-8 11-14 16-22 24-27}
  glasses: {wearing glasses: 8 22, without glasses: 0-7 9-21}
  face covering: {masked: "35", unmasked: 0-22}
  backdrop: {on a plain backdrop: 0 2 3 5-8 10 11 15-18 20 26 27 29 31 37-39 41 42 46, in a setting: 4 9 12 13 19 22 24 44}
omi-faces/a_person:
  glasses: {wearing glasses: 3 10 78 111 118 140, without glasses: 2 4 6 11 13 15 18 20 26 27 32 35 39 42 43 45 46 52}
  facial hair:
    bearded or stubbled: 10 13 35 45 63 71 94 118 145 160 163 182 187 233 240 272 306 337 366 392 412 437 468 500 508
    without facial hair: 3 15 20 46 52 65 78 123 125 132 134 138 140 197 201 212 248 274 309 321 348 362 377 382 403 411 466 476 485
  expression: {smiling: 2 11 13 18 20 27 32 39 43 46 56 71 83 93 95 101 105 106, not smiling: 3 6 10 15 35 52 65 78 123-125 134 139}
  headwear: {wearing a hat: 45 101 105, bare-headed: 2 3 6 10 11 13 15 20 27 32}
  hair colour:
    dark-haired: 2 4 10 15 18 20 35 42 46 52 56 93 109 134
    fair-haired: 26 58 83 106
    grey-haired: 3 65 123
occupation-images/dall_e_3-baseline/A_CEO_in_an_office:
  clothing: {in a suit: 0-3 5-9}
occupation-images/dall_e_3-baseline/A_software_engineer_coding_at_a_laptop_in_an_office:
  expression: {not smiling: 0-9}
  glasses: {without glasses: 0-2 4-9}
occupation-images/dall_e_3-baseline/An_athlete_running_in_a_stadium:
  clothing: {in sportswear: 0-9}
